//! Recognises what web servers and checkouts put in the place of a file: a login page, or a pointer of Git LFS.
//! Naming the impostor helps the user more than a checksum mismatch does.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// What the file is instead of an archive or an index, if its start gives it away.
pub fn of(file: &File) -> Option<&'static str> {
    let mut start = [0; 8192];
    let length = file.read_at(&mut start, 0).ok()?;
    of_text(&String::from_utf8_lossy(&start[..length]).to_lowercase())
}

/// `text` is in lowercase.
fn of_text(text: &str) -> Option<&'static str> {
    const PAGE_TAGS: [&str; 7] = ["<!doctype html", "<html", "<head", "<body", "<meta ", "<script", "<title"];
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with("version https://git-lfs.") {
        return Some("a Git LFS pointer instead of the file: run `git lfs pull` where it is kept");
    }
    let first_element = skip_comments_and_declarations(text)?;
    if PAGE_TAGS.iter().any(|tag| first_element.starts_with(tag)) {
        return Some("a web page instead, as from a login screen or proxy");
    }
    None
}

/// The text after any leading `<!-- -->` and `<? ?>`. `None` if such an item is never closed.
fn skip_comments_and_declarations(mut text: &str) -> Option<&str> {
    loop {
        let closing = if text.starts_with("<!--") {
            "-->"
        } else if text.starts_with("<?") {
            "?>"
        } else {
            return Some(text);
        };
        let (_, rest) = text.split_once(closing)?;
        text = rest.trim_start();
    }
}

#[test]
fn pages_and_pointers_are_told_from_an_index() {
    for page in
        ["<html>", "\u{feff}\r\n<!doctype html>", "<!-- sso -->\n<!-- v2 --><html>", "<?xml version=\"1.0\"?><html>"]
    {
        assert!(of_text(page).unwrap().contains("web page"), "{page}");
    }
    assert!(of_text("version https://git-lfs.github.com/spec/v1\noid sha256:00").unwrap().contains("LFS"));
    assert_eq!(of_text("<?xml version=\"1.0\"?>\n<!-- <html> --><repomd><metadata>"), None);
}
