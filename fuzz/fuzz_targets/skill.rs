//! Any `SKILL.md` is read without a panic, and no path leads out of a skill's folder. The input is a
//! path on one line, and then the file.
#![no_main]

use mcp_proto::{
    Object,
    types::{ResourceResult, Skill, SkillResources},
};
use mcp_session::skills::{FileRead, SkillFiles};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((path, text)) = str::from_utf8(input).ok().and_then(|it| it.split_once('\n')) else {
        return;
    };
    let fields = Object::new().with("name", "a").with("description", "b");
    let skill = Skill::new("skill://a/SKILL.md", fields, SkillResources::Dynamic);
    if let Ok(read) = FileRead::new(&skill, path) {
        let inside = read.uri().strip_prefix("skill://a/").unwrap();
        assert!(inside.split('/').all(|it| !matches!(it, "" | "." | "..")), "{inside}");
    }

    let bundle = SkillFiles::new(text).bundle();
    if FileRead::new(&skill, "SKILL.md").unwrap().verify(ResourceResult::from(text).into()).is_ok()
    {
        assert_eq!(bundle.unwrap().uri(), skill.uri);
    }
});
