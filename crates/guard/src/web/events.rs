//! Server-sent events, kept as the bytes that they came in.

fn lines(event: &[u8]) -> impl Iterator<Item = &[u8]> {
    event
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(event)
        .split(|byte| matches!(byte, b'\n' | b'\r'))
        .filter(|line| !line.is_empty())
}

fn value_of<'a>(line: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let value = line.strip_prefix(name.as_bytes())?.strip_prefix(b":")?;
    Some(value.strip_prefix(b" ").unwrap_or(value))
}

pub(crate) fn field(event: &[u8], name: &str) -> Vec<u8> {
    lines(event).filter_map(|line| value_of(line, name)).collect::<Vec<_>>().join(&b'\n')
}

/// The event with other data. An empty one stands for a plain message.
pub(crate) fn with_data(event: &[u8], data: &[u8]) -> Vec<u8> {
    let kept = lines(if event.is_empty() { b"event: message" } else { event })
        .filter(|line| value_of(line, "data").is_none());
    let all = kept
        .map(|line| [line, b"\n"].concat())
        .chain(lines(data).map(|line| [b"data: ", line, b"\n"].concat()));
    all.flatten().chain(*b"\n").collect()
}

/// Where the first event ends, searching from `from`. A line may end in CR, LF or both.
pub(crate) fn end_of_first(bytes: &[u8], from: usize) -> Option<usize> {
    let blank = bytes
        .windows(2)
        .skip(from.saturating_sub(1))
        .position(|pair| matches!(pair, b"\n\n" | b"\r\r" | b"\n\r"))?
        + from.saturating_sub(1)
        + 2;
    Some(blank + usize::from(bytes[blank - 1] == b'\r' && bytes.get(blank) == Some(&b'\n')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_ends_with_any_kind_of_blank_line() {
        for end in ["\n", "\r\n", "\r"] {
            let event = format!("id: 7{end}data: a{end}data:b{end}{end}");
            assert_eq!(end_of_first(format!("{event}data: c").as_bytes(), 0), Some(event.len()));
            assert_eq!(field(event.as_bytes(), "data"), b"a\nb");
            assert_eq!(with_data(event.as_bytes(), b"c"), b"id: 7\ndata: c\n\n");
        }
    }
}
