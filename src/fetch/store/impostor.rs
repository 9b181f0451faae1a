//! What servers and checkouts put in the place of a file.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// What the file is instead of an archive or an index, if its start gives it away.
pub fn of(file: &File) -> Option<&'static str> {
    let mut start = [0; 8192];
    let length = file.read_at(&mut start, 0).ok()?;
    of_text(&String::from_utf8_lossy(&start[..length]).to_lowercase())
}

fn of_text(text: &str) -> Option<&'static str> {
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    if rest.starts_with("version https://git-lfs.") {
        return Some("a Git LFS pointer instead of the file: run `git lfs pull` where it is kept");
    }
    while let Some((_, end)) = [("<!--", "-->"), ("<?", "?>")].into_iter().find(|(start, _)| rest.starts_with(start)) {
        rest = rest.split_once(end)?.1.trim_start();
    }
    let is_page = ["<!doctype html", "<html", "<head", "<body", "<meta ", "<script", "<title"]
        .iter()
        .any(|tag| rest.starts_with(tag));
    is_page.then_some("a web page instead, as from a login screen or proxy")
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
