//! Reads one file, and whatever is packed in it.
//!
//! A `Job` is the share of one thread: a file on disk, or one member of a zip on disk. Its `Reader` goes down through
//! nested archives, and adds each ELF file that it meets to a `Scan`.

use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use flate2::read::ZlibDecoder;
use indicatif::ProgressBar;

use super::carried::{self, Carried};
use super::format::{Format, HEAD_BYTES};
use super::found::Scan;
use super::item::Item;
use super::pyinstaller::{Frozen, FrozenMember};
use super::walk::ListedFile;
use super::zip_member::{self, ZipMember};
use crate::base::ui;
use crate::binary::audit::facts::{Facts, FileKind, Platform};
use crate::binary::audit::opaque::Opaque;
use crate::binary::loader::{PackageKind, Place, SymbolHistory};
use crate::elf::source::{FileSource, Part, Source, Stream};
use crate::elf::static_library;
use crate::fetch::archive::{self, Content};

const MAX_LINK_BYTES: u64 = 4096;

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

impl Job {
    /// The jobs that read a file on disk. A file that holds no code has none.
    pub fn all_for(file: &ListedFile, scan: &mut Scan) -> Result<Vec<Self>> {
        let ListedFile { ref path, is_named, input, input_bytes } = *file;
        let name = path.to_string_lossy().into_owned();
        let item =
            Item { name, place: Place::on_disk(path), input, input_bytes, depth: 0, unpacked_bytes: Arc::default() };
        let mut source = FileSource::open(path)?;
        let head = source.peek(0, HEAD_BYTES)?;
        let mut format = Format::of(&head, &item.name);
        if format == Some(Format::Script) && carried::by_script(&mut source)?.is_none() {
            format = None;
        }
        let reason_to_skip = match format {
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
            Some(format) => self.read_code(item, format, &mut source, None)?,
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
            Some(format) => self.read_code(item, format, &mut source, Some(path)),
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

    fn read_compressed(&mut self, item: &Item, source: &mut dyn Source) -> Result<()> {
        let member = item.unnamed_member()?;
        let mut plain = archive::decompress(BufReader::new(Stream::of(source)))?;
        let mut head = Vec::new();
        let is_damaged = (&mut plain).take(HEAD_BYTES).read_to_end(&mut head).is_err();
        // Test suites ship damaged data on purpose, and data that does not even begin holds no code.
        if is_damaged && head.is_empty() {
            return Ok(());
        }
        self.read_stream(&member, &mut head.as_slice().chain(plain))
    }

    fn read_stream(&mut self, item: &Item, data: &mut dyn Read) -> Result<()> {
        let mut head = Vec::new();
        data.take(HEAD_BYTES).read_to_end(&mut head)?;
        if Format::of(&head, &item.name).is_none() {
            return Ok(());
        }
        let copy = item.copy_of(&mut head.as_slice().chain(data))?;
        self.read_file(item, copy.path())
    }

    /// Reads an item that does not begin as a package. `path` is a file with the item's bytes, if there is one.
    fn read_code(&mut self, item: &Item, format: Format, source: &mut dyn Source, path: Option<&Path>) -> Result<()> {
        match format {
            Format::Elf => {
                let Some(facts) = Facts::read_found(&item.origin(), source, self.history)? else { return Ok(()) };
                let is_linux = matches!(facts.platform, Platform::Linux(_));
                // A packed program has no dynamic section, so nothing shows that it is a program.
                let may_be_program = facts.kind == FileKind::Program || facts.loadable.needed.is_empty();
                let may_carry = is_linux && facts.kind != FileKind::Object && may_be_program;
                let carried = if may_carry { carried::by_program(&facts.loadable, source)? } else { None };
                if !matches!(carried, Some(Carried::Upx)) {
                    self.scan.files.push(facts);
                }
                self.read_carried(item, carried, source, path)?;
            }
            Format::Script => {
                let carried = carried::by_script(source)?;
                self.read_carried(item, carried, source, path)?;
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

    fn read_carried(
        &mut self,
        item: &Item,
        carried: Option<Carried>,
        source: &mut dyn Source,
        path: Option<&Path>,
    ) -> Result<()> {
        match (carried, path) {
            (None, _) => Ok(()),
            (Some(Carried::Upx), _) => bail!(Opaque::Upx),
            (Some(Carried::InstallersData), _) => bail!(Opaque::Archive("a script with an archive appended")),
            (Some(Carried::Zip), Some(path)) => self.read_nested_zip(item, PackageKind::Apart, path),
            (Some(Carried::Zip), None) => {
                let copy = item.copy_of(&mut Stream::of(source))?;
                self.read_nested_zip(item, PackageKind::Apart, copy.path())
            }
            (Some(Carried::PyInstaller(frozen)), _) => self.read_frozen(item, &frozen, source),
            (Some(Carried::Appended(start)), _) => {
                let mut appended = Part { start, size: source.size() - start, whole: source };
                if let Some(Format::Unsupported(format_name)) = Format::of(&appended.peek(0, HEAD_BYTES)?, "") {
                    bail!(Opaque::Carrier(format_name));
                }
                let member = item.member(&item.as_package(PackageKind::Apart)?, "appended");
                self.read_stream(&member, &mut Stream::of(&mut appended))
            }
        }
    }

    fn read_frozen(&mut self, item: &Item, frozen: &Frozen, source: &mut dyn Source) -> Result<()> {
        let package = item.as_package(PackageKind::Frozen)?;
        for stored in &frozen.members {
            let member = item.member(&package, &stored.name);
            let outcome = self.read_frozen_member(&member, stored, source);
            self.note_failure(&member, outcome);
        }
        Ok(())
    }

    fn read_frozen_member(&mut self, member: &Item, stored: &FrozenMember, source: &mut dyn Source) -> Result<()> {
        let mut part = Part { whole: source, start: stored.start, size: stored.stored_size };
        let raw = Stream::of(&mut part);
        let data: Box<dyn Read> = if stored.is_compressed { Box::new(ZlibDecoder::new(raw)) } else { Box::new(raw) };
        if !stored.is_link {
            return self.read_stream(member, &mut data.take(stored.size));
        }
        let text = std::io::read_to_string(data.take(MAX_LINK_BYTES))?;
        self.scan.links.push((member.place.clone(), text.trim_end_matches('\0').into()));
        Ok(())
    }

    /// Reads a member of a static library. A linker takes only objects from there.
    fn read_object(&mut self, member: &Item, source: &mut dyn Source) -> Result<()> {
        match Format::of(&source.peek(0, 4)?, &member.name) {
            Some(format @ (Format::Elf | Format::LtoObject)) => self.read_code(member, format, source, None),
            _ => Ok(()),
        }
    }
}
