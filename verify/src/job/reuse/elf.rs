//! Digests a file, as bytes or as the loader maps it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use object::elf;
use object::read::ReadCache;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

type Header = elf::FileHeader64<object::Endianness>;

/// What the loader reads to find a file's libraries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linkage {
    pub is_program: bool,
    pub needed: Vec<String>,
    /// `RPATH` and `RUNPATH`, with `$ORIGIN` still in them.
    pub search: Vec<String>,
}

/// `None` for anything but a 64-bit ELF file with sections.
pub fn linkage(file: &File) -> Option<Linkage> {
    let data = &ReadCache::new(file);
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok().filter(|table| !table.is_empty())?;
    let segments = header.program_headers(endian, data).ok()?;
    let is_program = header.e_type(endian) == elf::ET_EXEC
        || segments.iter().any(|segment| segment.p_type(endian) == elf::PT_INTERP);
    let mut linkage = Linkage { is_program, ..Linkage::default() };
    let Some((entries, strings)) = sections.dynamic(endian, data).ok()? else {
        return Some(linkage);
    };
    let strings = sections.strings(endian, data, strings).ok()?;
    for entry in entries {
        let text = || Some(String::from_utf8_lossy(entry.string(endian, strings).ok()?));
        match entry.tag(endian) {
            elf::DT_NEEDED => linkage.needed.push(text()?.into_owned()),
            elf::DT_RPATH | elf::DT_RUNPATH => {
                linkage.search.extend(text()?.split(':').map(str::to_owned));
            }
            _ => {}
        }
    }
    Some(linkage)
}

pub fn digest_of_bytes(file: &File) -> io::Result<String> {
    digest(file, Sha256::new(), &[Range { start: 0, end: u64::MAX }])
}

/// Leaves out the symbol table, the build id and debugging data. nvcc writes temporary names into
/// the first, so no two of its builds are the same in the others either.
pub fn digest_as_loaded(file: &File) -> io::Result<String> {
    match layout(file) {
        Some((headers, ranges)) => digest(file, headers, &ranges),
        None => digest_of_bytes(file),
    }
}

/// A digest of the headers, and the parts of the file that count.
fn layout(file: &File) -> Option<(Sha256, Vec<Range<u64>>)> {
    let data = &ReadCache::new(file);
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok().filter(|table| !table.is_empty())?;
    let mut headers = Sha256::new();
    headers.update(header.e_entry(endian).to_le_bytes());
    headers.update(object::bytes_of_slice(header.program_headers(endian, data).ok()?));
    let mut ranges = Vec::new();
    let mut end = header.e_shoff(endian).checked_add(64 * sections.len() as u64)?;
    for section in sections.iter() {
        let name = sections.section_name(endian, section).ok()?;
        let (start, size) = section.file_range(endian).unwrap_or_default();
        end = end.max(start.checked_add(size)?);
        let is_left_out = name.starts_with(b".debug_")
            || [".symtab", ".strtab", ".shstrtab", ".note.gnu.build-id", ".gnu_debuglink"]
                .iter()
                .any(|known| known.as_bytes() == name);
        if !is_left_out {
            headers.update(name);
            headers.update([section.sh_addr(endian), size].map(u64::to_le_bytes).concat());
            ranges.push(start..start + size);
        }
    }
    // Some programs carry an archive after their last section.
    ranges.push(end..u64::MAX);
    Some((headers, ranges))
}

fn digest(mut file: &File, mut hasher: Sha256, ranges: &[Range<u64>]) -> io::Result<String> {
    for range in ranges {
        file.seek(SeekFrom::Start(range.start))?;
        let part = file.take(range.end - range.start);
        io::copy(&mut io::BufReader::with_capacity(256 << 10, part), &mut hasher)?;
    }
    Ok(hex::encode(hasher.finalize()))
}
