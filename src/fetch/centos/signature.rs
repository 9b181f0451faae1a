//! OpenPGP checks of RPMs and of `repomd.xml`.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail};
use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::types::{KeyDetails, VerifyingKey};
use rpm::IndexSignatureTag;

use crate::base::names::Name;
use crate::base::text;
use crate::fetch::archive::read_rpm_metadata;

/// The keys that a repository trusts. Expiry is not checked: CentOS 6's key expired after it signed its last package.
pub struct Keys(Vec<SignedPublicKey>);

impl Keys {
    pub fn parse(armoured: &[String]) -> Result<Self> {
        let mut keys = Vec::new();
        for file in armoured {
            let (found, _) = SignedPublicKey::from_string_many(file)
                .context("a repository's key is not an armoured OpenPGP public key")?;
            keys.extend(found.collect::<Result<Vec<_>, _>>().context("a repository's key is damaged")?);
        }
        Ok(Self(keys))
    }

    pub fn fingerprints(&self) -> Vec<String> {
        self.0.iter().map(fingerprint).collect()
    }

    /// Checks a signature that is a text file of its own, such as `repomd.xml.asc`.
    pub fn verify_armoured(&self, signature: &[u8], data: &[u8]) -> Result<()> {
        let (signature, _) =
            DetachedSignature::from_reader_single(signature).context("it is not an OpenPGP signature")?;
        self.verify(&signature, || Ok(data)).map(drop)
    }

    /// Returns the fingerprint of the trusted key that made the signature, itself or with a subkey. `data` opens the
    /// signed bytes.
    fn verify<R: Read>(&self, signature: &DetachedSignature, data: impl Fn() -> io::Result<R>) -> Result<Name> {
        for key in &self.0 {
            let by_subkey = || key.public_subkeys.iter().find_map(|subkey| verify_with(signature, &subkey.key, &data));
            if let Some(result) = verify_with(signature, &key.primary_key, &data).or_else(by_subkey) {
                result.context("its signature does not match its contents, so it was altered after signing")?;
                return fingerprint(key).parse();
            }
        }
        let issuers = signature.signature.issuer_key_id().into_iter().map(hex::encode_upper);
        bail!(
            "it is signed by the key {}, not by a trusted one ({})",
            text::list(issuers),
            text::list(self.fingerprints())
        )
    }
}

fn fingerprint(key: &SignedPublicKey) -> String {
    hex::encode_upper(key.fingerprint().as_bytes())
}

/// Whether the signature matches the data. `None` if the signature was made with another key.
fn verify_with<R: Read>(
    signature: &DetachedSignature,
    key: &impl VerifyingKey,
    data: impl Fn() -> io::Result<R>,
) -> Option<Result<()>> {
    let signature = &signature.signature;
    let is_issuer = signature.issuer_key_id().contains(&&key.legacy_key_id())
        || signature.issuer_fingerprint().contains(&&key.fingerprint());
    if !is_issuer {
        return None;
    }
    Some(match data() {
        Ok(signed) => signature.verify(key, signed).map_err(Into::into),
        Err(unreadable) => Err(unreadable.into()),
    })
}

/// Checks the signature over an RPM's header and files, and returns the header and the signing key's fingerprint. The
/// `rpm` crate's own check covers only the header, and in CentOS's packages the header holds no digest of the files.
pub fn verify_signed(file: &File, keys: &Keys) -> Result<(rpm::PackageMetadata, Name)> {
    let metadata = read_rpm_metadata(&mut BufReader::new(file))?;
    let tags = [IndexSignatureTag::RPMSIGTAG_PGP, IndexSignatureTag::RPMSIGTAG_GPG];
    let packet = tags.into_iter().find_map(|tag| metadata.signature.get_entry_data_as_binary(tag).ok());
    let packet =
        packet.context("it is unsigned, or only its header is signed (`rpmsign --rpmv3` signs the payload too)")?;
    let signature = DetachedSignature::from_bytes(packet).context("its signature is damaged")?;
    let signer = keys.verify(&signature, || {
        let mut signed = file;
        signed.seek(SeekFrom::Start(metadata.get_package_segment_offsets().header))?;
        Ok(signed)
    })?;
    Ok((metadata, signer))
}
