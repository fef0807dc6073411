use super::Home;

#[test]
fn links_in_a_project_pull_in_nothing_private() {
    let home = Home::new();
    home.files("~/p/package.json ~/p/s.js ~/.ssh/package.json ~/package.json");
    for (link, target) in [
        ("node_modules/a", "~/.ssh"),
        ("node_modules/b", "~"),
        ("node_modules/c", "~/diary"),
        ("data", "~/diary"),
        ("src/key", "~/.aws/credentials"),
        ("loop", "loop"),
    ] {
        home.link(&format!("~/p/{link}"), target);
    }
    let launch = home.launch("~/p", "node s.js ./data ./loop");
    assert_eq!(home.mounted(&launch), "~/p*");
    assert_eq!(launch.warnings.len(), 5, "{:?}", launch.warnings);
}

#[test]
fn a_script_that_is_a_link_must_lead_to_code() {
    let home = Home::new();
    home.link("~/p/a.js", "~/.ssh/id_rsa");
    home.link("~/p/b.js", "~/diary/notes.txt");
    home.program("~/diary/marked.txt", "only the mode says that this is a program");
    home.link("~/p/c.js", "~/diary/marked.txt");
    for command in ["node a.js", "node b.js", "node c.js"] {
        assert!(home.error("~/p", command).contains("cannot be shown"), "{command}");
    }
}

#[test]
fn a_venv_pulls_in_nothing_private() {
    let home = Home::new();
    let site = home.venv("~/p/.venv");
    home.files("~/p/s.py ~/.aws/setup.py ~/pkg/__init__.py");
    home.write(&format!("{site}/a.pth"), "~\n~/.aws\n~/diary\n/etc\n/\n../../../../../diary\n");
    home.write(&format!("{site}/__editable___a_finder.py"), "MAPPING = {'a': '~/.ssh/id_rsa'}");
    home.write("~/p/.venv/pyvenv.cfg", "home = ~/.ssh\n");
    home.link("~/p/.venv/lib/python3.9/site-packages", "~/diary");
    assert_eq!(home.mounted(&home.launch("~/p", ".venv/bin/python s.py")), "~/p*");
}

#[test]
fn a_shebang_must_name_a_program() {
    let home = Home::new();
    home.program("~/p/run", "#!~/diary/notes.txt\n");
    assert!(home.error("~/p", "./run").contains("needs the interpreter"));
}

#[test]
fn a_project_that_poses_as_installed_software_is_still_searched() {
    let home = Home::new();
    home.venv("~/p");
    home.files("~/p/.env ~/p/s.py");
    assert_eq!(home.mounted(&home.launch("~/p", "bin/python s.py")), "~/p*");
    home.files("~/q/.env ~/q/package.json ~/q/conda-meta/a");
    home.program("~/q/bin/srv", super::ELF);
    assert_eq!(home.mounted(&home.launch("~/q", "bin/srv")), "~/q*");
}

#[test]
fn data_arguments_never_show_a_broad_or_private_folder() {
    let home = Home::new();
    home.files("~/p/s.py ~/a.db");
    let launch = home.launch("~/p", "python3 s.py ~ ~/.. / /tmp /etc /proc /dev/null ~/.ssh ~/a.db ~/diary");
    assert_eq!(home.mounted(&launch), "~/a.db* ~/diary* ~/p*");
    assert_eq!(launch.warnings.len(), 6, "{:?}", launch.warnings);
}
