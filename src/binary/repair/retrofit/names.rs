//! The names in the table of rules: how its patterns expand, and which names of glibc are other spellings of one function.

use crate::base::names::Arch;

/// The endings that name a type such as `_Float32`. Each comes with the ending that the same type has in a name such
/// as `sinf`, in a name such as `strtof`, and in a name such as `strfromf`.
const FLOAT_TYPES: [(&str, [&str; 3]); 5] = [
    ("f32", ["f", "f", "f"]),
    ("f32x", ["", "d", "d"]),
    ("f64", ["", "d", "d"]),
    ("f64x", ["l", "ld", "l"]),
    ("f128", ["l", "ld", "l"]),
];

/// Expands braces as a shell does, so `sin{,f}` gives `sin` and `sinf`. Braces do not nest, and blanks are ignored.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, rest) = rest.split_once('}').unwrap_or((rest, ""));
    let endings = expand(rest);
    let mut names = Vec::new();
    for choice in choices.split(',') {
        names.extend(endings.iter().map(|ending| format!("{start}{}{ending}", choice.trim())));
    }
    names
}

/// Whether a name fits a pattern, in which one `*` may stand for any text.
pub fn fits(name: &str, pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}

/// The usual name of the function that a name stands for, such as `sinf` for `sinf32` and `exp` for `__exp_finite`.
/// The finite functions only leave out checks. `None` if the name is the usual one.
pub fn usual_spelling(name: &str, arch: Arch) -> Option<String> {
    let without_finite = name.strip_prefix("__").and_then(|rest| rest.strip_suffix("_finite"));
    let plain = without_finite.unwrap_or(name);
    with_usual_type(plain, arch).or(without_finite.map(String::from))
}

fn with_usual_type(name: &str, arch: Arch) -> Option<String> {
    // `_r` marks a function with no global state, and `_l` a function that takes a locale.
    let has_variant = name.ends_with("_r") || name.ends_with("_l");
    let (typed, variant) = name.split_at(name.len() - if has_variant { 2 } else { 0 });
    for (ending, [in_maths, in_reading, in_printing]) in FLOAT_TYPES {
        let Some(stem) = typed.strip_suffix(ending) else { continue };
        // On x86-64, long double is a narrower type than _Float128.
        if ending == "f128" && arch == Arch::X86_64 {
            return None;
        }
        let usual_ending = match stem {
            "strto" | "wcsto" => in_reading,
            "strfrom" => in_printing,
            _ => in_maths,
        };
        return Some(format!("{stem}{usual_ending}{variant}"));
    }
    None
}

#[test]
fn patterns_expand_in_the_order_of_a_shell() {
    assert_eq!(expand("f{add, sub}{,l}"), ["fadd", "faddl", "fsub", "fsubl"]);
    assert!(fits("_ZGVnN2v_sin", "_ZGVn*") && fits("sinf128", "*f128") && !fits("sinf128", "sin"));
}

#[test]
fn each_spelling_leads_to_the_function_of_the_same_type() {
    for (name, on_x86_64, on_aarch64) in [
        ("sinf32", Some("sinf"), Some("sinf")),
        ("modff64", Some("modf"), Some("modf")),
        ("lgammaf64x_r", Some("lgammal_r"), Some("lgammal_r")),
        ("strtof128_l", None, Some("strtold_l")),
        ("strfromf32x", Some("strfromd"), Some("strfromd")),
        ("__expf128_finite", Some("expf128"), Some("expl")),
        ("sinf", None, None),
    ] {
        assert_eq!(usual_spelling(name, Arch::X86_64).as_deref(), on_x86_64);
        assert_eq!(usual_spelling(name, Arch::Aarch64).as_deref(), on_aarch64);
    }
}
