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

/// A search where `docker` is this script. It lies outside the project, whose own programs are never run on the host.
fn with_engine(scene: &Scene, script: &str, server: &str) -> Run {
    let machine = Scene::new();
    machine.write_script("bin/docker", script);
    let mut command = scene.toolcanary(&fuzz_arguments("--calls 60"), &words(server));
    command.env("PATH", format!("{}:{}", machine.path("bin").display(), search_path()));
    Run::of(command.env("XDG_CACHE_HOME", machine.path("cache")))
}

/// The fixture fails if it sees a file that a later layer removed, or lacks a variable of the image or the command.
#[test]
fn an_oci_archive_is_fuzzed_and_its_layers_stay_inside() {
    let scene = with_image("oci");
    let kept = scene.write("outside/kept.txt", "mine");
    let server = words("docker run -i --rm -e GREETING=hello oci-archive:image.tar");
    let cache = Scene::new();
    let run = |arguments: &str, server: &[String]| {
        Run::of(scene.toolcanary(arguments, server).env("XDG_CACHE_HOME", cache.path("")))
    };
    let report = run(&fuzz_arguments("--calls 60 --format json"), &server).exits(1).report();
    let finding = report.witnessed("path-escape", "read_page", "/file");
    assert_eq!(finding.source["file"], "/app/server.mjs");
    run(&format!("replay {}", finding.id), &[]).exits(1);
    assert_eq!(crate::support::snapshot(&scene.path("outside")), [(kept, b"mine".to_vec())].into());
}

#[test]
fn an_engine_is_only_asked_for_the_image() {
    let scene = with_image("docker");
    let (archive, id) = (scene.path("image.tar"), "sha256:0123");
    let answers =
        format!("'image inspect') echo {id};; 'image save') cp {} \"$4\";; *) exit 9;;", archive.display());
    let engine = format!("case \"$1 $2\" in {answers} esac");
    let server = "docker run -i --rm --network=none --env GREETING=hello example/pages:1";
    with_engine(&scene, &engine, server).exits(1).says("path-escape");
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
    for (server, cause) in
        [("docker run -i example", "No such image"), ("docker exec -i box server", "cannot be observed")]
    {
        with_engine(&scene, "echo 'No such image' >&2; exit 1", server)
            .exits_with_one_of(&[2, 3])
            .complains(cause);
    }
}
