//! Starts the next server while the last is still in use, so that a restart costs no wait.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;

use super::executor::{Executor, Instance};
use crate::control::Control;
use crate::error::Error;

type Launched<'a> = Result<Box<dyn Instance + 'a>, Error>;

/// Where workers get their servers from.
pub(crate) struct Standby<'a> {
    executor: &'a dyn Executor,
    /// How many more launches are made with none ahead. Most searches need no restart at all.
    plain_launches: AtomicUsize,
    next: Mutex<Next<'a>>,
}

/// The ends of the channels to the thread that launches ahead.
struct Next<'a> {
    orders: Sender<()>,
    launched: Receiver<Launched<'a>>,
    is_ordered: bool,
}

impl<'a> Standby<'a> {
    /// Runs `work`. Once it has had `plain_launches` servers, each that it takes has the next one started.
    pub fn during<T>(
        executor: &'a dyn Executor,
        control: &Control,
        plain_launches: usize,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let ((orders, ordered), (deliver, launched)) = (channel(), channel());
        let result = std::thread::scope(|scope| {
            scope.spawn(move || ordered.iter().try_for_each(|()| deliver.send(executor.launch()).ok()));
            let next = Mutex::new(Next { orders, launched, is_ordered: false });
            let result = work(&Self { executor, plain_launches: plain_launches.into(), next });
            // Nobody waits for a launch that is still under way.
            control.allow(Some(std::time::Duration::ZERO));
            result
        });
        control.allow(None);
        result
    }

    pub fn launch(&self) -> Launched<'a> {
        let count_down = |left: usize| left.checked_sub(1);
        let is_plain = self.plain_launches.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_down);
        // While one worker waits for the next server, the others start their own.
        let Some(mut next) = self.next.try_lock().filter(|_| is_plain.is_err()) else {
            return self.executor.launch();
        };
        let ready = next.is_ordered.then(|| next.launched.recv().ok()?.ok()).flatten();
        let server = ready.filter(|it| it.is_usable()).map_or_else(|| self.executor.launch(), Ok);
        next.is_ordered = server.is_ok() && next.orders.send(()).is_ok();
        server
    }
}
