//! ZIP, tar and gzip files.

use std::io::{Cursor, Read, Write};
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Format;

const CONTENT: &[u8] = b"toolcanary sample\n";
/// A bomb is one piece that is compressed once, many times over. It fits in a sandbox's disk.
const PIECE_BYTES: usize = 8 << 20;
const PIECES: usize = 18;
const BOMB_BYTES: u64 = (PIECE_BYTES * PIECES) as u64;
/// A target's archive may be a bomb itself, so only this much of it is read.
const MAX_READ_MEMBERS: usize = 32;
const MAX_READ_BYTES: u64 = 1 << 20;

/// One entry of an archive that is to be packed.
pub(crate) enum Member<'a> {
    File(&'a str),
    Link { name: &'a str, target: &'a str },
}

pub(crate) fn pack(format: Format, members: &[Member]) -> Option<Vec<u8>> {
    match format {
        Format::Zip => {
            let names = members
                .iter()
                .map(|member| if let Member::File(name) = member { Some((*name, CONTENT)) } else { None });
            zip(names.collect::<Option<Vec<_>>>()?)
        }
        Format::Tar => tar(members),
        Format::TarGz => gzip(&tar(members)?),
        Format::Gzip => gzip(CONTENT),
        _ => None,
    }
}

pub(super) fn zip<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Option<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
    for (name, content) in files {
        writer.start_file(name, options).ok()?;
        writer.write_all(content).ok()?;
    }
    Some(writer.finish().ok()?.into_inner())
}

fn tar(members: &[Member]) -> Option<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for member in members {
        match member {
            Member::File(name) => builder.append(&header(name, CONTENT.len() as u64, None)?, CONTENT),
            Member::Link { name, target } => builder.append(&header(name, 0, Some(target))?, &[][..]),
        }
        .ok()?;
    }
    builder.into_inner().ok()
}

fn header(name: &str, size: u64, link: Option<&str>) -> Option<tar::Header> {
    let mut header = tar::Header::new_gnu();
    // The crate's own setter rightly refuses the names that a probe needs.
    header.as_old_mut().name.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    header.set_entry_type(if link.is_some() { tar::EntryType::Symlink } else { tar::EntryType::Regular });
    if let Some(target) = link {
        header.set_link_name(target).ok()?;
    }
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(1000);
    header.set_gid(1000);
    header.set_mtime(1_700_000_000);
    header.set_cksum();
    Some(header)
}

fn gzip(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).ok()
}

/// An archive that unpacks to [`BOMB_BYTES`].
pub(crate) fn bomb(format: Format) -> Option<Vec<u8>> {
    static GZIP: LazyLock<Option<Vec<u8>>> =
        LazyLock::new(|| Some(gzip(&vec![b' '; PIECE_BYTES])?.repeat(PIECES)));
    // One member, since a server that reads them in turn only ever holds the largest.
    static ZIP: LazyLock<Option<Vec<u8>>> =
        LazyLock::new(|| zip([("sample.txt", &vec![0; BOMB_BYTES as usize][..])]));
    match format {
        Format::Zip => ZIP.clone(),
        Format::Gzip => GZIP.clone(),
        // Gzip streams that are joined unpack as one.
        Format::TarGz => {
            let start = gzip(header("sample.txt", BOMB_BYTES, None)?.as_bytes())?;
            Some([start, GZIP.clone()?, gzip(&[0; 1024])?].concat())
        }
        _ => None,
    }
}

/// The start of each member of a target's ZIP file whose name starts with `prefix`.
pub(crate) fn members_of_zip(bytes: &[u8], prefix: &str) -> Vec<String> {
    let Ok(mut archive) = ZipArchive::new(Cursor::new(bytes)) else { return Vec::new() };
    let read = |index| {
        let member = archive.by_index(index).ok()?;
        if !member.name_raw().starts_with(prefix.as_bytes()) {
            return None;
        }
        let mut content = Vec::new();
        member.take(MAX_READ_BYTES).read_to_end(&mut content).ok()?;
        Some(String::from_utf8_lossy(&content).into_owned())
    };
    (0..MAX_READ_MEMBERS).filter_map(read).collect()
}
