//! Reads the files of a chart, and those of the archives among them, for its [`Traits`].

use std::io::{self, Read};

use flate2::read::GzDecoder;

use super::local::Files;
use crate::chart::Traits;
use crate::source::limits;
use crate::yaml;

/// A chart may have subcharts in archives, and so may those.
const DEEPEST_SUBCHART: usize = 8;

pub(super) fn traits(files: &Files) -> Result<Traits, String> {
    let mut reader = ChartReader {
        traits: Traits::default(),
        bytes_left: limits::UNPACKED_CHART_BYTES,
    };
    for (name, bytes) in files {
        let read = match name.as_str() {
            "" => reader.add_archive(bytes, 0),
            _ => reader.add_file(name, bytes, 0),
        };
        read.map_err(|error| format!("the chart cannot be unpacked: {error}"))?;
    }
    Ok(reader.traits)
}

struct ChartReader {
    traits: Traits,
    bytes_left: u64,
}

impl ChartReader {
    fn add_archive(&mut self, bytes: &[u8], depth: usize) -> io::Result<()> {
        if depth > DEEPEST_SUBCHART {
            return Err(io::Error::other("its subcharts are nested too deeply"));
        }
        let mut unpacked = Vec::new();
        GzDecoder::new(bytes)
            .take(self.bytes_left + 1)
            .read_to_end(&mut unpacked)?;
        self.bytes_left = self
            .bytes_left
            .checked_sub(unpacked.len() as u64)
            .ok_or_else(|| {
                io::Error::other(format!(
                    "it is past the limit of {} MiB",
                    limits::UNPACKED_CHART_BYTES >> 20
                ))
            })?;
        for entry in tar::Archive::new(unpacked.as_slice()).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let path = entry.path()?.to_string_lossy().into_owned();
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                // An archive has its files under a directory with the chart's name.
                self.add_file(path.split_once('/').unwrap_or_default().1, &content, depth)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, bytes: &[u8], depth: usize) -> io::Result<()> {
        let is_in = |directory: &str| name.split('/').any(|part| part == directory);
        if name == "Chart.yaml" && depth == 0 {
            let documents = yaml::read(bytes).unwrap_or_default();
            let version = documents
                .first()
                .and_then(|chart| chart.value["version"].as_str());
            self.traits.version = version.unwrap_or_default().into();
        } else if is_in("charts") && name.ends_with(".tgz") {
            self.add_archive(bytes, depth + 1)?;
        } else if name.ends_with("values.schema.json") {
            match serde_json::from_slice(bytes) {
                Ok(schema) => self.traits.add_schema(&schema),
                Err(_) => self.traits.has_outside_schema = true,
            }
        } else if is_in("templates") || name.ends_with("values.yaml") {
            self.traits.add_template(&String::from_utf8_lossy(bytes));
        }
        Ok(())
    }
}
