//! Carries a function's attributes to the passes, and their changes back.

/// With those in quotes, the attributes that the passes read or write and every LLVM spells alike.
const SHARED: [&str; 4] = ["convergent", "noinline", "noreturn", "optnone"];

/// What no longer holds of a function that counts. Their spelling changes, so they do not cross.
const STALE: [&str; 2] = ["memory", "speculatable"];

fn key(attribute: &str) -> &str {
    attribute.split(['(', '=']).next().unwrap_or(attribute)
}

/// The attributes that the stand-in's function gets. IREE's `defaults` fill gaps.
pub fn for_stand_in(own: &[&str], defaults: &[String]) -> Vec<String> {
    let is_shared = |attribute: &&str| attribute.starts_with('"') || SHARED.contains(attribute);
    let shared = own.iter().copied().filter(is_shared);
    let others = shared.filter(|own| defaults.iter().all(|default| key(default) != key(own)));
    others.map(str::to_owned).chain(defaults.to_vec()).collect()
}

pub fn without_stale<'a>(own: &[&'a str]) -> Vec<&'a str> {
    let kept = own.iter().filter(|own| !STALE.contains(&key(own)));
    kept.copied().collect()
}

/// The function's `own` attributes, changed as the passes changed those `sent` into `returned`.
pub fn after_passes<'a>(own: &[&'a str], sent: &[String], returned: &[&'a str]) -> Vec<&'a str> {
    let was_sent = |attribute: &str| sent.iter().any(|sent| sent == attribute);
    let mut result = without_stale(own);
    result.retain(|own| !was_sent(own) || returned.contains(own));
    result.extend(returned.iter().filter(|returned| !was_sent(returned)));
    result
}
