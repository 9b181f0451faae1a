//! A wheel's `RECORD`: a CSV file with the name, digest and size of every member. Installers check it.

use std::io::Write;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::base::digest::Sha256;

#[derive(Default)]
pub struct Record {
    rows: Vec<[String; 3]>,
}

impl Record {
    pub fn add(&mut self, member: &str, digest: Sha256, size: u64) {
        let digest = URL_SAFE_NO_PAD.encode(digest.bytes());
        self.rows.push([member.into(), format!("sha256={digest}"), size.to_string()]);
    }

    /// The record lists itself last, under `own_name`, with no digest or size.
    pub fn write(&self, own_name: &str, to: impl Write) -> Result<()> {
        let mut csv = csv::Writer::from_writer(to);
        for row in &self.rows {
            csv.write_record(row)?;
        }
        csv.write_record([own_name, "", ""])?;
        Ok(csv.flush()?)
    }
}
