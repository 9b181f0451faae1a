//! Reads one file or member, and whatever is packed in it.

use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::Scan;
use super::format::{Format, HEAD_BYTES, Opaque};
use super::zip_member::{self, ZipMember};
use crate::base::ui;
use crate::binary::audit::facts::Facts;
use crate::binary::loader::{Layout, Package, Place, Tables};
use crate::elf::source::{FileSource, Source, Stream};
use crate::elf::static_library;
use crate::fetch::archive::{self, Content};

const MAX_DEPTH: usize = 4;
const MAX_NESTED_BYTES: u64 = 32 << 30;

/// A file, or a member of a package.
#[derive(Clone)]
struct Item {
    name: String,
    place: Place,
    /// How many packages lie around it.
    depth: usize,
    /// What has been unpacked from the outermost of them.
    unpacked: Arc<AtomicU64>,
}

/// What one thread reads at a time: a file, or one member of a zip.
pub struct Job {
    item: Item,
    file: Arc<Path>,
    member: Option<ZipMember>,
    pub size: u64,
}

struct Reader<'a> {
    scan: Scan,
    tables: &'a Tables,
}

impl Item {
    fn package(&self, layout: Layout) -> Result<Package> {
        ensure!(self.depth < MAX_DEPTH, "it lies in more than the limit of {MAX_DEPTH} archives: unpack it");
        Ok(Package { name: self.name.as_str().into(), layout })
    }

    fn member(&self, package: &Package, path: &str) -> Self {
        let (name, place) = (format!("{}!{path}", self.name), package.place(path));
        Self { name, place, depth: self.depth + 1, unpacked: self.unpacked.clone() }
    }

    /// Counts more unpacked bytes, and returns how many are still allowed.
    fn spend(&self, bytes: u64) -> Result<u64> {
        let spent = self.unpacked.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        MAX_NESTED_BYTES.checked_sub(spent).context("its package unpacks to more than the limit of 32 GiB")
    }

    fn zip_jobs(&self, file: &Path, layout: Layout, scan: &mut Scan) -> Result<Vec<Job>> {
        let (package, file) = (self.package(layout)?, Arc::<Path>::from(file));
        let job = |(path, member): (String, ZipMember)| Job {
            item: self.member(&package, &path),
            file: file.clone(),
            size: member.size,
            member: Some(member),
        };
        let jobs = zip_member::list(&file)?.into_iter().map(job).collect();
        scan.wheels.extend((layout == Layout::Wheel).then_some(package));
        Ok(jobs)
    }
}

impl Job {
    pub fn all_for(path: &Path, is_named: bool, scan: &mut Scan) -> Result<Vec<Self>> {
        let name = path.to_string_lossy().into_owned();
        let item = Item { name, place: Place::on_disk(path), depth: 0, unpacked: Arc::default() };
        let mut source = FileSource::open(path)?;
        let head = source.peek(0, HEAD_BYTES)?;
        let skipped = match Format::of(&head, &item.name) {
            Some(Format::Zip(layout)) => return item.zip_jobs(path, layout, scan),
            // Meson leaves these in its build folder, beside their objects.
            Some(Format::ThinArchive) if !is_named => "is a thin archive, which holds no code",
            Some(_) => return Ok(vec![Self { item, file: path.into(), member: None, size: source.size() }]),
            None if !is_named => return Ok(Vec::new()),
            None if b"\x7fELF".starts_with(&head) => bail!("it is empty or cut short"),
            None => "is not ELF, a static library or a package",
        };
        ui::warn(format_args!("{} {skipped}, so it is skipped", ui::one_line(&item.name)));
        Ok(Vec::new())
    }

    pub fn run(&self, tables: &Tables, bar: &ProgressBar) -> Scan {
        let mut reader = Reader { scan: Scan::default(), tables };
        reader.attempt(&self.item, |reader| reader.job(self, bar));
        reader.scan.files.shrink_to_fit();
        reader.scan
    }
}

impl Reader<'_> {
    fn attempt(&mut self, item: &Item, read: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(failure) = read(self) {
            self.scan.cannot_read(&item.name, &failure);
        }
    }

    fn job(&mut self, Job { item, file, member, size }: &Job, bar: &ProgressBar) -> Result<()> {
        let Some(member) = member else {
            bar.inc(*size);
            return self.file(item, file);
        };
        let mut source = member.open(file, bar)?;
        // pip writes a link as a file of text.
        if member.is_link && item.place.layout() != Some(Layout::Wheel) {
            let target = String::from_utf8_lossy(&source.peek(0, 4096)?).into_owned();
            self.scan.links.push((item.place.clone(), target.into()));
            return Ok(());
        }
        match Format::of(&source.peek(0, HEAD_BYTES)?, &item.name) {
            None => return Ok(()),
            Some(Format::Zip(_) | Format::Package(..) | Format::Compressed) => {
                self.stream(item, &mut Stream::of(&mut source))?
            }
            Some(format) => self.code(item, format, &mut source)?,
        }
        Ok(source.check_to_the_end()?)
    }

    fn file(&mut self, item: &Item, path: &Path) -> Result<()> {
        let mut source = FileSource::open(path)?;
        match Format::of(&source.peek(0, HEAD_BYTES)?, &item.name) {
            None => Ok(()),
            Some(Format::Zip(layout)) => {
                for job in item.zip_jobs(path, layout, &mut self.scan)? {
                    item.spend(job.size)?;
                    self.attempt(&job.item, |reader| reader.job(&job, &ProgressBar::hidden()));
                }
                Ok(())
            }
            Some(Format::Package(ending, layout)) => self.package(item, &item.package(layout)?, path, ending),
            Some(Format::Compressed) => {
                let place = item.package(Layout::Apart)?.place("");
                let (mut plain, mut head) = (archive::decompress(BufReader::new(Stream::of(&mut source)))?, Vec::new());
                // Test suites ship damaged data on purpose, and what does not even begin holds no code.
                if (&mut plain).take(HEAD_BYTES).read_to_end(&mut head).is_err() && head.is_empty() {
                    return Ok(());
                }
                self.stream(&Item { place, depth: item.depth + 1, ..item.clone() }, &mut head.as_slice().chain(plain))
            }
            Some(format) => self.code(item, format, &mut source),
        }
    }

    fn package(&mut self, item: &Item, package: &Package, path: &Path, ending: &str) -> Result<()> {
        archive::read(&fs_err::File::open(path)?.into_file(), ending, &mut |inner, content| {
            let member = item.member(package, &inner);
            match content {
                Content::File { data, .. } => self.attempt(&member, |reader| reader.stream(&member, data)),
                Content::Symlink(target) => self.scan.links.push((member.place, target.into())),
                Content::HardLink(target) => self.scan.links.push((member.place, package.place(&target).path)),
            }
            Ok(())
        })
    }

    /// ELF and zips are read out of order, so a stream that holds one goes through a temporary file.
    fn stream(&mut self, item: &Item, data: &mut dyn Read) -> Result<()> {
        let mut head = Vec::new();
        data.take(HEAD_BYTES).read_to_end(&mut head)?;
        if Format::of(&head, &item.name).is_none() {
            return Ok(());
        }
        let mut copy = tempfile::NamedTempFile::new()?;
        item.spend(io::copy(&mut head.as_slice().chain(data).take(item.spend(0)? + 1), &mut copy)?)?;
        self.file(item, copy.path())
    }

    fn code(&mut self, item: &Item, format: Format, source: &mut dyn Source) -> Result<()> {
        match format {
            Format::Elf => self.scan.files.extend(Facts::read(&item.name, &item.place, source, self.tables)?),
            Format::StaticLibrary => static_library::each_member(source, |member, source| {
                let member = Item { name: format!("{}({member})", item.name), ..item.clone() };
                self.attempt(&member, |reader| match Format::of(&source.peek(0, 4)?, &member.name) {
                    Some(format @ (Format::Elf | Format::LtoObject)) => reader.code(&member, format, source),
                    _ => Ok(()),
                });
                Ok(())
            })?,
            Format::ThinArchive => bail!(Opaque::ThinArchive),
            Format::LtoObject => bail!(Opaque::LtoObject),
            Format::Unsupported(what) => bail!(Opaque::Archive(what)),
            Format::Zip(_) | Format::Package(..) | Format::Compressed => {}
        }
        Ok(())
    }
}
