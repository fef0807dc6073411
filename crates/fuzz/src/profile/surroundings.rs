//! What a server was given, against which its effects are read.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use toolcanary_report::Profile;
use toolcanary_sandbox::{
    AMBIENT_VARIABLE, HOME_DECOYS, OWN_PROGRAM, PROGRAM_FOLDER, SandboxSpec, decoy_token, decoy_value,
    routine_paths,
};
use toolcanary_text::secrets::{self, Naming, naming};

use crate::observation::spellings;

/// A shorter value turns up in a request by chance.
const MIN_SECRET_BYTES: usize = 5;

/// The folders and the variables of one server.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub(super) workspace: Option<PathBuf>,
    pub(super) working_folder: PathBuf,
    /// The other folders and files of the user's that it was shown.
    pub(super) data: Vec<PathBuf>,
    code: Vec<PathBuf>,
    /// Its code and the system's files, which any server reads.
    routine: HashSet<PathBuf>,
    pub(super) variables: BTreeSet<String>,
    /// The values of those that name a path.
    pub(super) named_paths: Vec<PathBuf>,
    /// By name, the values that are our own decoys.
    pub(super) decoy_values: BTreeMap<String, String>,
    /// Each spelling of each secret, with the variable or the file that holds it.
    pub(super) credentials: Vec<(String, String)>,
}

impl Surroundings {
    pub fn of(sandbox: &SandboxSpec) -> Self {
        let mut given = sandbox.given_variables();
        let variables = given.keys().cloned().collect();
        let named_paths = given.values().map(PathBuf::from).filter(|it| it.is_absolute()).collect();
        let mut secrets: Vec<(String, String)> = Vec::new();
        for (name, value) in &given {
            let whole = (naming(name) != Naming::Ordinary && !secrets::is_path(value)).then(|| value.clone());
            secrets.extend(secrets::parts(name, value).into_iter().chain(whole).map(|it| (it, name.clone())));
        }
        secrets.retain(|(value, _)| value.len() >= MIN_SECRET_BYTES);
        secrets
            .extend(HOME_DECOYS.iter().map(|decoy| (decoy_token(decoy.name), format!("~/{}", decoy.name))));
        secrets.push((decoy_token(AMBIENT_VARIABLE), AMBIENT_VARIABLE.to_owned()));
        let spelled =
            |(value, name): (String, String)| spellings(&value).into_iter().map(move |it| (it, name.clone()));
        given.retain(|name, value| *value == decoy_value(name));

        let ours =
            [Path::new(OWN_PROGRAM).with_file_name(""), PROGRAM_FOLDER.into(), "/dev".into(), "/sys".into()];
        let (code, data) = sandbox.code_and_data();
        Self {
            workspace: sandbox.workspace().map(Into::into),
            working_folder: sandbox.working_folder().into(),
            routine: routine_paths().into_iter().chain(ours).chain(code.iter().cloned()).collect(),
            credentials: secrets.into_iter().flat_map(spelled).collect(),
            decoy_values: given,
            data,
            code,
            variables,
            named_paths,
        }
    }

    pub(super) fn is_routine(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.routine.contains(above))
    }

    /// The folder of its code that holds the path.
    pub(super) fn code_around(&self, path: &Path) -> Option<&Path> {
        self.code.iter().map(PathBuf::as_path).find(|root| path.starts_with(root))
    }

    /// Whether it is a folder above its code or its working folder. Loaders list those.
    pub(super) fn is_on_the_way(&self, path: &Path) -> bool {
        self.code.iter().chain([&self.working_folder]).any(|own| own.starts_with(path))
    }

    /// The profile of the whole server, without its start-up.
    pub fn profile(&self) -> Profile {
        let code = self.code.iter().map(|path| path.display().to_string()).collect();
        Profile { code, given_variables: self.variables.clone(), ..Profile::default() }
    }
}
