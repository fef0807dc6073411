//! Changes JSON by its structure, since most changes to its bytes only break its syntax.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

/// Changes the first `size` bytes of a buffer, to at most `most`, and returns the new size.
type OfBytes = fn(&mut [u8], usize, usize) -> usize;

/// What is not JSON goes to `of_bytes`, and so does a quarter of the rest.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32, of_bytes: OfBytes) -> usize {
    let mut state = DefaultHasher::new();
    let mut below = |count: usize| {
        seed.hash(&mut state);
        state.finish() as usize % count
    };
    let document = serde_json::from_slice(&data[..size]).ok().filter(|_| below(4) > 0);
    match document.and_then(|it| changed(it, &mut below, of_bytes)).filter(|it| it.len() <= most) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => of_bytes(data, size, most),
    }
}

fn changed(mut root: Value, below: &mut dyn FnMut(usize) -> usize, of_bytes: OfBytes) -> Option<String> {
    let mut all = Vec::new();
    list(&root, String::new(), &mut all);
    let (here, there) = (&all[below(all.len())], &all[below(all.len())]);
    let (other, key) = (root.pointer(there)?.clone(), there.rsplit('/').next()?.to_owned());
    let odd = json!([null, true, 0, -1, 0.1, 1e308, 1e-300, u64::MAX, i64::MIN, 100_000, "", "é", [], {}]);
    match (root.pointer_mut(here)?, below(8)) {
        (part, 0) => *part = other,
        (part, 1) => *part = odd[below(odd.as_array()?.len())].clone(),
        (Value::Object(fields), 2) => fields.retain(|_, _| below(3) > 0),
        (Value::Object(fields), _) => drop(fields.insert(key, other)),
        (Value::Array(items), 2) => items.retain(|_| below(3) > 0),
        (Value::Array(items), 3) => items.extend(items.clone()),
        (Value::Array(items), _) => items.push(other),
        (Value::String(text), _) => {
            let mut bytes = [text.as_bytes(), &[0; 32]].concat();
            let size = of_bytes(&mut bytes, text.len(), text.len() + 32);
            *text = String::from_utf8_lossy(&bytes[..size]).into_owned();
        }
        (part, _) => *part = odd[2 + below(8)].clone(),
    }
    Some(root.to_string())
}

/// The pointer of every part.
fn list(value: &Value, pointer: String, all: &mut Vec<String>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        list(field, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), all);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list(item, format!("{pointer}/{index}"), all);
    }
    all.push(pointer);
}

#[test]
fn json_stays_json_and_varies() {
    let mutant = |seed| {
        let mut data = format!("{:200}", r#"{"a/b": [1, "text"], "c": {"d": null}}"#).into_bytes();
        let size = mutate(&mut data, 200, 200, seed, |_, size, _| size);
        serde_json::from_slice::<Value>(&data[..size]).unwrap().to_string()
    };
    assert!((0..100).map(mutant).collect::<std::collections::HashSet<_>>().len() > 30);
}
