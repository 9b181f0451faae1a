//! Reads one file, and whatever is packed in it.
//!
//! A `Job` is the share of one thread: a file on disk, or one member of a zip on disk. Its `Reader` goes down through
//! nested archives, and adds each ELF file that it meets to a `Scan`. Limits on depth and size stop a zip bomb.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::format::{Format, HEAD_BYTES};
use super::found::Scan;
use super::walk::ListedFile;
use super::zip_member::{self, ZipMember};
use crate::base::ui;
use crate::binary::audit::facts::Facts;
use crate::binary::audit::opaque::Opaque;
use crate::binary::loader::{Package, PackageKind, Place, SymbolHistory};
use crate::elf::source::{FileSource, Source, Stream};
use crate::elf::static_library;
use crate::fetch::archive::{self, Content};

const MAX_DEPTH: usize = 4;
const MAX_NESTED_BYTES: u64 = 32 << 30;
const MAX_LINK_BYTES: u64 = 4096;

/// A file, or a member of a package.
#[derive(Clone)]
struct Item {
    /// The item's name in the report.
    name: String,
    place: Place,
    /// How many packages lie around the item.
    depth: usize,
    /// The bytes that have been unpacked from the outermost of those packages. All its members share this count.
    unpacked_bytes: Arc<AtomicU64>,
}

pub struct Job {
    item: Item,
    /// The file on disk that is the item, or is the zip that holds the item.
    file: Arc<Path>,
    member: Option<ZipMember>,
    pub size: u64,
}

struct Reader<'a> {
    scan: Scan,
    history: &'a SymbolHistory,
}

impl Item {
    /// This item as the package that its members lie in.
    fn as_package(&self, kind: PackageKind) -> Result<Package> {
        ensure!(self.depth < MAX_DEPTH, "it lies in more than the limit of {MAX_DEPTH} archives: unpack it");
        Ok(Package { name: self.name.as_str().into(), kind })
    }

    fn member(&self, package: &Package, path: &str) -> Self {
        Self {
            name: format!("{}!{path}", self.name),
            place: package.place(path),
            depth: self.depth + 1,
            unpacked_bytes: self.unpacked_bytes.clone(),
        }
    }

    fn count_unpacked(&self, bytes: u64) -> Result<()> {
        let total = self.unpacked_bytes.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        allowance_after(total).map(drop)
    }

    /// How many more bytes may be unpacked.
    fn allowance(&self) -> Result<u64> {
        allowance_after(self.unpacked_bytes.load(Ordering::Relaxed))
    }

    /// A job for each member of this item, which is the zip at `path`. A wheel is also noted in `scan`.
    fn zip_jobs(&self, path: &Path, kind: PackageKind, scan: &mut Scan) -> Result<Vec<Job>> {
        let package = self.as_package(kind)?;
        let file = Arc::<Path>::from(path);
        let mut jobs = Vec::new();
        for (name, member) in zip_member::list(path)? {
            let item = self.member(&package, &name);
            jobs.push(Job { item, file: file.clone(), size: member.size, member: Some(member) });
        }
        if kind == PackageKind::Wheel {
            scan.wheels.push(package);
        }
        Ok(jobs)
    }
}

fn allowance_after(unpacked_bytes: u64) -> Result<u64> {
    MAX_NESTED_BYTES.checked_sub(unpacked_bytes).context("its package unpacks to more than the limit of 32 GiB")
}

impl Job {
    /// The jobs that read a file on disk. A file that holds no code has none.
    pub fn all_for(ListedFile { path, is_named }: &ListedFile, scan: &mut Scan) -> Result<Vec<Self>> {
        let name = path.to_string_lossy().into_owned();
        let item = Item { name, place: Place::on_disk(path), depth: 0, unpacked_bytes: Arc::default() };
        let mut source = FileSource::open(path)?;
        let head = source.peek(0, HEAD_BYTES)?;
        let reason_to_skip = match Format::of(&head, &item.name) {
            Some(Format::Zip(kind)) => return item.zip_jobs(path, kind, scan),
            // Meson leaves thin archives in its build folder, beside their objects.
            Some(Format::ThinArchive) if !is_named => "is a thin archive, which holds no code",
            Some(_) => return Ok(vec![Self { item, file: path.as_path().into(), member: None, size: source.size() }]),
            None if !is_named => return Ok(Vec::new()),
            None if b"\x7fELF".starts_with(&head) => bail!("it is empty or cut short"),
            None => "is not ELF, a static library or a package",
        };
        ui::warn(format_args!("{} {reason_to_skip}, so it is skipped", ui::one_line(&item.name)));
        Ok(Vec::new())
    }

    pub fn run(&self, history: &SymbolHistory, bar: &ProgressBar) -> Scan {
        let mut reader = Reader { scan: Scan::default(), history };
        let outcome = reader.read_job(self, bar);
        reader.note_failure(&self.item, outcome);
        // A wheel gives thousands of these scans, and most hold one file.
        reader.scan.files.shrink_to_fit();
        reader.scan
    }
}

impl Reader<'_> {
    /// One item that cannot be read does not stop the reading of the others.
    fn note_failure(&mut self, item: &Item, outcome: Result<()>) {
        if let Err(failure) = outcome {
            self.scan.cannot_read(&item.name, &failure);
        }
    }

    fn read_job(&mut self, job: &Job, bar: &ProgressBar) -> Result<()> {
        let item = &job.item;
        let Some(member) = &job.member else {
            bar.inc(job.size);
            return self.read_file(item, &job.file);
        };
        let mut source = member.open(&job.file, bar)?;
        // pip installs a wheel's link as a file of text, so only the links of other zips count.
        if member.is_link && item.place.package_kind() != Some(PackageKind::Wheel) {
            let text = String::from_utf8_lossy(&source.peek(0, MAX_LINK_BYTES)?).into_owned();
            self.scan.links.push((item.place.clone(), text.into()));
            return Ok(());
        }
        let head = source.peek(0, HEAD_BYTES)?;
        match Format::of(&head, &item.name) {
            None => return Ok(()),
            Some(Format::Zip(_) | Format::Package(..) | Format::Compressed) => {
                self.read_stream(item, &mut Stream::of(&mut source))?;
            }
            Some(format) => self.read_code(item, format, &mut source)?,
        }
        Ok(source.check_to_the_end()?)
    }

    /// Reads an item whose bytes are in the file at `path`, which may be a temporary copy.
    fn read_file(&mut self, item: &Item, path: &Path) -> Result<()> {
        let mut source = FileSource::open(path)?;
        let head = source.peek(0, HEAD_BYTES)?;
        match Format::of(&head, &item.name) {
            None => Ok(()),
            Some(Format::Zip(kind)) => self.read_nested_zip(item, kind, path),
            Some(Format::Package(ending, kind)) => self.read_package(item, kind, path, ending),
            Some(Format::Compressed) => self.read_compressed(item, &mut source),
            Some(format) => self.read_code(item, format, &mut source),
        }
    }

    fn read_nested_zip(&mut self, item: &Item, kind: PackageKind, path: &Path) -> Result<()> {
        for job in item.zip_jobs(path, kind, &mut self.scan)? {
            item.count_unpacked(job.size)?;
            let outcome = self.read_job(&job, &ProgressBar::hidden());
            self.note_failure(&job.item, outcome);
        }
        Ok(())
    }

    fn read_package(&mut self, item: &Item, kind: PackageKind, path: &Path, ending: &str) -> Result<()> {
        let package = item.as_package(kind)?;
        let file = fs_err::File::open(path)?.into_file();
        archive::read(&file, ending, &mut |inner_path, content| {
            let member = item.member(&package, &inner_path);
            match content {
                Content::File { data, .. } => {
                    let outcome = self.read_stream(&member, data);
                    self.note_failure(&member, outcome);
                }
                Content::Symlink(text) => self.scan.links.push((member.place, text.into())),
                Content::HardLink(original) => self.scan.links.push((member.place, package.place(&original).path)),
            }
            Ok(())
        })
    }

    /// A compressed file counts as a package whose one member has no name.
    fn read_compressed(&mut self, item: &Item, source: &mut dyn Source) -> Result<()> {
        let place = item.as_package(PackageKind::Apart)?.place("");
        let mut plain = archive::decompress(BufReader::new(Stream::of(source)))?;
        let mut head = Vec::new();
        let is_damaged = (&mut plain).take(HEAD_BYTES).read_to_end(&mut head).is_err();
        // Test suites ship damaged data on purpose, and data that does not even begin holds no code.
        if is_damaged && head.is_empty() {
            return Ok(());
        }
        let member = Item { place, depth: item.depth + 1, ..item.clone() };
        self.read_stream(&member, &mut head.as_slice().chain(plain))
    }

    /// ELF files and zips are read out of order, so a stream that may hold code goes through a temporary file.
    fn read_stream(&mut self, item: &Item, data: &mut dyn Read) -> Result<()> {
        let mut head = Vec::new();
        data.take(HEAD_BYTES).read_to_end(&mut head)?;
        if Format::of(&head, &item.name).is_none() {
            return Ok(());
        }
        let mut copy = tempfile::NamedTempFile::new()?;
        // One byte beyond the allowance is enough to show that the limit has been passed.
        let mut limited = head.as_slice().chain(data).take(item.allowance()? + 1);
        let copied_bytes = io::copy(&mut limited, &mut copy)?;
        item.count_unpacked(copied_bytes)?;
        self.read_file(item, copy.path())
    }

    /// Reads an item that is not a package.
    fn read_code(&mut self, item: &Item, format: Format, source: &mut dyn Source) -> Result<()> {
        match format {
            Format::Elf => {
                let facts = Facts::read(&item.name, &item.place, source, self.history)?;
                self.scan.files.extend(facts);
            }
            Format::StaticLibrary => static_library::each_member(source, |name, member_source| {
                let member = Item { name: format!("{}({name})", item.name), ..item.clone() };
                let outcome = self.read_object(&member, member_source);
                self.note_failure(&member, outcome);
                Ok(())
            })?,
            Format::ThinArchive => bail!(Opaque::ThinArchive),
            Format::LtoObject => bail!(Opaque::LtoObject),
            Format::Unsupported(format_name) => bail!(Opaque::Archive(format_name)),
            Format::Zip(_) | Format::Package(..) | Format::Compressed => {}
        }
        Ok(())
    }

    /// Reads a member of a static library. A linker takes only objects from there.
    fn read_object(&mut self, member: &Item, source: &mut dyn Source) -> Result<()> {
        match Format::of(&source.peek(0, 4)?, &member.name) {
            Some(format @ (Format::Elf | Format::LtoObject)) => self.read_code(member, format, source),
            _ => Ok(()),
        }
    }
}
