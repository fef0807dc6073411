//! The inputs that a server has run since its launch. They are many and seldom needed, so the older ones are packed.

use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;

use crate::input::Input;

const INPUTS_A_PACK: usize = 256;
/// So many always stay unpacked, since any of them may be to blame for a death.
const RECENT: usize = 4;

/// A list of inputs that is cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct History {
    packs: Vec<Arc<[u8]>>,
    loose: Vec<Arc<Input>>,
}

impl History {
    pub fn len(&self) -> usize {
        self.packs.len() * INPUTS_A_PACK + self.loose.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push(&mut self, input: Arc<Input>) {
        if self.loose.len() >= INPUTS_A_PACK + RECENT
            && let Ok(pack) = pack(&self.loose[..INPUTS_A_PACK])
        {
            self.packs.push(pack.into());
            self.loose.drain(..INPUTS_A_PACK);
        }
        self.loose.push(input);
    }

    pub fn without_last(&self) -> Self {
        let mut earlier = self.clone();
        earlier.loose.pop();
        earlier
    }

    /// The last few, the latest first.
    pub fn recent(&self) -> impl DoubleEndedIterator<Item = &Arc<Input>> {
        self.loose.iter().rev().take(RECENT)
    }

    pub fn iter(&self) -> impl Iterator<Item = Input> {
        let packed = self.packs.iter().flat_map(|pack| {
            let text = std::io::BufReader::new(DeflateDecoder::new(&pack[..]));
            serde_json::Deserializer::from_reader(text).into_iter().map_while(Result::ok)
        });
        packed.chain(self.loose.iter().map(|input| Input::clone(input)))
    }
}

fn pack(inputs: &[Arc<Input>]) -> std::io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    for input in inputs {
        encoder.write_all(&serde_json::to_vec(&**input)?)?;
    }
    encoder.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn packed_inputs_come_back_whole_and_in_order() {
        let deep =
            (0..toolcanary_contract::schema::MAX_SCHEMA_DEPTH).fold(json!(1), |inner, _| json!([inner]));
        let inputs: Vec<_> =
            (0..600).map(|index| Input::single("add", json!({"n": index, "deep": deep}))).collect();
        let mut history = History::default();
        for input in &inputs {
            history.push(Arc::new(input.clone()));
        }
        assert_eq!((history.len(), history.packs.len()), (600, 2));
        assert_eq!(history.without_last().iter().collect::<Vec<_>>(), inputs[..599]);
        assert!(history.recent().map(|input| &**input).eq(inputs.iter().rev().take(RECENT)));
    }
}
