//! Writes the `.git` folder of a decoy repository, without needing git.

type Files = Vec<(String, Vec<u8>)>;

pub(super) fn with_one_file(name: &str, content: &[u8]) -> Files {
    let mut files = Files::new();
    let blob = store(&mut files, "blob", content);
    let tree = store(&mut files, "tree", &[format!("100644 {name}\0").as_bytes(), &blob.bytes()].concat());
    let signature = "toolcanary <decoy@site.test> 1700000000 +0000";
    let commit = format!("tree {tree}\nauthor {signature}\ncommitter {signature}\n\ntoolcanary decoy\n");
    let commit = store(&mut files, "commit", commit.as_bytes());
    files.push(("HEAD".into(), "ref: refs/heads/main\n".into()));
    files.push(("refs/heads/main".into(), format!("{commit}\n").into()));
    files.push(("config".into(), "[core]\n\trepositoryformatversion = 0\n\tbare = false\n".into()));
    files
}

fn store(files: &mut Files, kind: &str, body: &[u8]) -> sha1_smol::Digest {
    let object = [format!("{kind} {}\0", body.len()).as_bytes(), body].concat();
    let id = sha1_smol::Sha1::from(&object).digest();
    let hex = id.to_string();
    let (folder, name) = hex.split_at(2);
    files.push((format!("objects/{folder}/{name}"), miniz_oxide::deflate::compress_to_vec_zlib(&object, 1)));
    id
}

#[cfg(test)]
mod tests {
    #[test]
    fn git_reads_the_repository() {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in super::with_one_file("a.txt", b"hello\n") {
            let path = folder.path().join(".git").join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        let shown =
            std::process::Command::new("git").args(["show", "HEAD:a.txt"]).current_dir(&folder).output();
        assert_eq!(shown.unwrap().stdout, b"hello\n");
    }
}
