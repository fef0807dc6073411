//! `docker run IMAGE` runs in the sandbox, with the image as its root.

use crate::support::fixtures::staged;
use crate::support::{Run, Scene, fuzz_arguments, search_path, words};

/// A scene with `image.tar`, which holds Node and a flawed server.
fn with_image(layout: &str) -> Scene {
    let scene = Scene::new();
    scene.shell(&format!(
        "python3 {} {layout} {} image.tar",
        staged("launch/image/build.py"),
        scene.path("outside").display()
    ));
    scene
}

/// The fixture fails if it sees a file that a later layer removed, or lacks a variable of the image or the command.
#[test]
fn an_oci_archive_is_fuzzed_and_its_layers_stay_inside() {
    let scene = with_image("oci");
    let kept = scene.write("outside/kept.txt", "mine");
    let server = words("docker run -i --rm -e GREETING=hello oci-archive:image.tar");
    let report = scene.fuzz("--calls 60", &server).exits(1).report();
    let finding = report.witnessed("path-escape", "read_page", "/file");
    assert_eq!(finding.source["file"], "/app/server.mjs");
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
    assert_eq!(crate::support::snapshot(&scene.path("outside")), [(kept, b"mine".to_vec())].into());
}

#[test]
fn an_engine_is_only_asked_for_the_image() {
    let scene = with_image("docker");
    let (archive, id) = (scene.path("image.tar"), "sha256:0123");
    let answers =
        format!("'image inspect') echo {id};; 'image save') cp {} \"$4\";; *) exit 9;;", archive.display());
    scene.write_script("bin/docker", &format!("case \"$1 $2\" in {answers} esac"));
    let server = words("docker run -i --rm --network=none --env GREETING=hello example/pages:1");
    let mut command = scene.toolcanary(&fuzz_arguments("--calls 60"), &server);
    command.env("PATH", format!("{}:{}", scene.path("bin").display(), search_path()));
    Run::of(command.env("XDG_CACHE_HOME", scene.path("cache"))).exits(1).says("path-escape");
}

#[test]
fn what_is_no_image_is_refused_with_the_cause() {
    let scene = Scene::new();
    scene.shell("tar cf other.tar data");
    scene
        .fuzz("", &words("docker run -i ./other.tar"))
        .exits_with_one_of(&[2, 3])
        .complains("holds no whole image");
    scene.fuzz("", &words("docker run -i ./absent.tar")).exits_with_one_of(&[2, 3]).complains("absent.tar");
    scene.write_script("bin/docker", "echo 'No such image' >&2; exit 1");
    for (server, cause) in
        [("docker run -i example", "No such image"), ("docker exec -i box server", "cannot be observed")]
    {
        let mut command = scene.toolcanary(&fuzz_arguments(""), &words(server));
        command.env("PATH", format!("{}:{}", scene.path("bin").display(), search_path()));
        Run::of(&mut command).exits_with_one_of(&[2, 3]).complains(cause);
    }
}
