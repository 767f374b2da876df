//! Verdicts and times over a folder of charts.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::plant;
use crate::release::Release;
use crate::timing::{self, Times};
use crate::tools::{Helm, timed};
use crate::verdicts::Verdicts;

pub fn measure(folder: &Path) -> Result<()> {
    let helm = Helm::with_plugins()?;
    let (mut verdicts, mut times, mut unfinished) = (Verdicts::default(), Vec::new(), Vec::new());
    for release in Release::each_in(&helm, folder)? {
        eprintln!("{}", release.name);
        match trials(&release, &mut verdicts) {
            Ok(measured) => times.push(measured),
            Err(error) => {
                eprintln!("{error:#}");
                unfinished.push(release.name.clone());
            }
        }
        release.uninstall()?;
    }
    verdicts.print();
    timing::print(&times);
    ensure!(unfinished.is_empty(), "the tables lack some trials of {}", unfinished.join(", "));
    Ok(())
}

fn trials(release: &Release, verdicts: &mut Verdicts) -> Result<Times> {
    let random = &mut fastrand::Rng::with_seed(1);
    plant::order(release, None)?;
    release.install()?;
    verdicts.unchanged("unchanged, straight after the install", release)?;
    let mut times = Times::of(release)?;
    let (seconds, upgrade) = timed(&mut release.with_chart("helm upgrade"))?;
    ensure!(upgrade.status.success(), "{}: {}", release.name, String::from_utf8_lossy(&upgrade.stderr));
    times.upgrade = seconds;

    verdicts.unchanged("unchanged, after one upgrade", release)?;
    verdicts.bumped(release)?;
    verdicts.changed_value(release, random)?;
    verdicts.planted(release, random)?;
    verdicts.drift(release, random)?;
    Ok(times)
}
