//! Verdicts over a folder of charts.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::plant;
use crate::release::Release;
use crate::tools::{Helm, succeed};
use crate::verdicts::Verdicts;

pub fn measure(folder: &Path) -> Result<()> {
    let helm = Helm::with_plugins()?;
    let (mut verdicts, mut unfinished) = (Verdicts::default(), Vec::new());
    for release in Release::each_in(&helm, folder)? {
        eprintln!("{}", release.name);
        if let Err(error) = trials(&release, &mut verdicts) {
            eprintln!("{error:#}");
            unfinished.push(release.name.clone());
        }
        release.uninstall()?;
    }
    verdicts.print();
    ensure!(unfinished.is_empty(), "the tables lack some trials of {}", unfinished.join(", "));
    Ok(())
}

fn trials(release: &Release, verdicts: &mut Verdicts) -> Result<()> {
    let random = &mut fastrand::Rng::with_seed(1);
    plant::order(release, None)?;
    release.install()?;
    verdicts.unchanged("unchanged, straight after the install", release)?;
    succeed(&mut release.with_chart("helm upgrade"))?;
    verdicts.unchanged("unchanged, after one upgrade", release)?;
    verdicts.bumped(release)?;
    verdicts.changed_value(release, random)?;
    verdicts.planted(release, random)?;
    verdicts.drift(release, random)
}
