//! Whole reports on `snapshots/old.yaml` and `new.yaml`. With `NOCHANGE_REDRAW` set, the test writes them anew.

use std::{env, fs};

use crate::Folder;

#[test]
fn whole_reports_are_as_saved() {
    let folder = Folder::of(include_str!("snapshots/old.yaml"), include_str!("snapshots/new.yaml"));
    for (name, command) in [
        ("report.txt", "compare old new --report lines"),
        ("report.json", "compare old new -o json"),
        ("report.md", "compare old new -o markdown"),
        ("comment.md", "report lines"),
    ] {
        let file = format!("{}/tests/offline/snapshots/{name}", env!("CARGO_MANIFEST_DIR"));
        let run = folder.run(command);
        if env::var_os("NOCHANGE_REDRAW").is_some() {
            fs::write(&file, &run.stdout).unwrap();
        }
        run.prints(&fs::read_to_string(file).unwrap());
    }
}
