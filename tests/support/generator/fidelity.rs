//! Shows that a twin stands for its chart, which every trial takes for granted.

use anyhow::Result;
use serde_json::{Value, json};

use super::case::Case;
use super::helm::succeed;
use super::record::Record;
use super::trial::{INSTALL, Lab};
use super::values::TwinValues;

impl Lab {
    /// Installs the chart itself, and then its twin with the same draws, as a trial does.
    pub fn records_of_chart_and_twin(&self, seed: u64) -> Result<[Value; 2]> {
        let case = Case::of(seed);
        let [of_chart, of_twin] = [self.prepare(&case)?, self.prepare(&case)?];
        succeed(&mut self.with_chart(INSTALL, &of_chart, &case.old)?)?;
        let record = Record::newest(&of_chart)?;
        let objects = record.objects()?;

        let mut twin = TwinValues { outside: case.old.outside, ..TwinValues::default() };
        for instance in case.old.instances() {
            let draw = instance.read(&objects);
            for slot in instance.slots.iter().filter(|slot| draw.is_none() || slot.place.form.is_salted()) {
                twin.texts.insert(slot.id.clone(), slot.text(&objects).unwrap_or_default().into());
            }
            twin.draws.extend(draw.map(|draw| (instance.id, draw)));
        }
        self.install(&case, &of_twin, &twin)?;
        Ok([record, Record::newest(&of_twin)?].map(lasting_parts))
    }
}

/// Without the times of files, which Helm 4 records, and the checksums, for which the chart draws again.
fn lasting_parts(Record { mut release, .. }: Record) -> Value {
    let chart = &mut release["chart"];
    chart["modtime"].take();
    for list in ["templates", "files"] {
        chart[list].as_array_mut().into_iter().flatten().for_each(|file| drop(file["modtime"].take()));
    }
    let lines = release["manifest"].as_str().unwrap_or_default().lines();
    let manifest: Vec<&str> = lines.filter(|line| !line.contains("checksum/file:")).collect();
    json!([manifest, release["chart"], release["config"]])
}
