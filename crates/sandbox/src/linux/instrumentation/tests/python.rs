use super::Project;

const SERVER: &str = "
import sys
for line in sys.stdin:
    if line == 'a\\n':
        reply = 'yes'
    else:
        reply = 'no'
    sys.stdout.write(reply + '\\n')
    sys.stdout.flush()
";

const HANDLER: &str = "
def handle(line):
    return 'yes' if line == 'a\\n' else 'no'
";

/// A dependency, so that nothing is hit between a reply and the next request.
const SDK: &str = "
import sys
def serve(handle):
    for line in sys.stdin:
        print(handle(line), flush=True)
";

fn with_sdk(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(&[files, &[("env/site-packages/sdk.py", SDK)]].concat());
    let path = format!("{0}/env/site-packages:{0}", project.folder().display());
    project.user_env.insert("PYTHONPATH".into(), path);
    project
}

#[test]
fn branches_differ_however_the_server_is_launched() {
    let server = format!("import sdk\n{HANDLER}\nsdk.serve(handle)");
    let child = "import subprocess, sys\nsubprocess.run([sys.executable, 'server.py'])";
    let mut project = with_sdk(&[
        ("server.py", &server),
        ("package/__main__.py", &server),
        ("../bin/console-script", "import server"),
        ("parent.py", child),
    ]);
    std::os::unix::fs::symlink("project/server.py", project.root.path().join("link")).unwrap();
    for launch in ["server.py", "-m package", "package", "../bin/console-script", "../link", "parent.py"] {
        project.assert_tells_branches_apart(&format!("python3 {launch}"));
    }
}

#[test]
fn a_loop_at_the_top_of_a_script_is_covered() {
    Project::new(&[("server.py", SERVER)]).assert_tells_branches_apart("python3 server.py");
}

#[test]
fn dependencies_give_no_slots() {
    let mut project = with_sdk(&[
        ("env/site-packages/library.py", HANDLER),
        ("../outside.py", "import sdk, library\nsdk.serve(library.handle)"),
    ]);
    assert!(project.slots("python3 ../outside.py", &["a"])[0].is_empty());
}

#[test]
fn tricky_syntax_behaves_as_before() {
    let source = r#"# coding: utf-8
"""Module é."""
from __future__ import annotations
import asyncio, enum, inspect, sys

class Color(enum.Enum):
    """Class."""
    RED = 1
    if sys.argv:
        BLUE = 2

class Late:
    def __del__(self, write=sys.stdout.write):
        if self:
            write("finalised\n")

class Noisy:
    def __bool__(self):
        print("tested")
        return False

def only_a_docstring(x: Undefined):
    """Function."""

def generate():
    global late
    late = Late()
    for i in range(3):
        try:
            yield 1 // i
        except ZeroDivisionError:
            continue
        finally:
            print(sys._getframe().f_lineno)
    else:
        got = None or (yield "end")

async def classify(value):
    match value:
        case [x, *_] if x: return x and await asyncio.sleep(0, "list")
        case _: return 0 or Noisy()

def portable(x):
    if x: return "portable"

print(__doc__, __name__, __file__, Color.__doc__, list(Color), only_a_docstring.__doc__)
print(list(generate()), asyncio.run(classify([1])), type(asyncio.run(classify(1))))
print(inspect.getsource(generate), only_a_docstring.__annotations__, sorted(globals()))
print(type(portable)(portable.__code__, {"__builtins__": {}})(1), sys.path, sys.getprofile())
"#;
    let source = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let mut project = Project::new(&[("tricky.py", &source)]);
    for line in ["python3 tricky.py", "python3 -m tricky"] {
        let (output, slots) = project.assert_unchanged(line);
        assert!(output.ends_with("finalised\n"), "{output}");
        assert!(slots.len() > 10);
    }
}

#[test]
fn a_script_ends_as_before() {
    let mut project = Project::new(&[
        ("raises.py", "def f():\n    return 0 or 1 / 0\nif f:\n    f()"),
        ("exits.py", "if __name__: raise SystemExit(7)"),
        ("lingers.py", "import threading\nif __name__: threading.Timer(0.05, print).start()"),
    ]);
    for script in ["raises.py", "exits.py", "lingers.py"] {
        let (_, slots) = project.assert_unchanged(&format!("python3 {script}"));
        assert!(!slots.is_empty(), "{script}");
    }
}

#[test]
fn an_existing_sitecustomize_still_runs() {
    let mut project = with_sdk(&[
        ("env/site-packages/sitecustomize.py", "print('first')\nX = 1"),
        ("main.py", "import sitecustomize\nif sitecustomize.X: print('second')"),
    ]);
    let (output, slots) = project.assert_unchanged("python3 main.py");
    assert_eq!(output, "first\nsecond\n");
    assert!(!slots.is_empty());
}

#[test]
fn a_file_too_large_to_rewrite_still_runs() {
    let source = format!("#{}\nif __name__: print('ran')", " ".repeat(5 << 20));
    let mut project = Project::new(&[("large.py", &source), ("main.py", "if 1: import large")]);
    let (output, slots) = project.assert_unchanged("python3 main.py");
    assert_eq!(output, "ran\n");
    assert!(!slots.is_empty());
}
