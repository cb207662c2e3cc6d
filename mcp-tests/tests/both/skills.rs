//! The Skills extension, from our server to our client and from servers that do not keep their word.

#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::{fs, future::ready, path::Path};

use mcp_driver::{
    Call, Client, Delivery, ErrorCode, ErrorKind, Json, Object, RpcError, Server, SkillFiles,
    Version, types::*,
};
use mcp_tests::Runtime;
use serde_json::{Value, json};

use crate::pair::{Wire, client, join};

const MODERN: Version = Version::V2026_07_28;
const REFUNDS: &str = "skill://billing/refunds/SKILL.md";
const LOGO: &[u8] = b"\x89PNG\0\xff";

fn skill_md(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Does {name}\n---\nBe brief.\n")
}

fn refunds() -> SkillFiles {
    SkillFiles::new(skill_md("refunds"))
        .prefix("billing")
        .file("logo.png", LOGO)
        .file("examples/an émail.md", "abc")
        .file("examples/SKILL.md", "a template")
        .file("partial/SKILL.md", skill_md("partial"))
}

fn server() -> Server {
    let server = Server::builder(Implementation::new("skills")).page_size(2).build();
    server.skill(refunds()).unwrap().skill(SkillFiles::new(skill_md("git"))).unwrap();
    server
}

async fn listed(client: &Client) -> Vec<String> {
    client.list_skills().await.unwrap().skills.into_iter().map(|it| it.uri).collect()
}

async fn children(client: &Client, uri: &str) -> Vec<String> {
    let all = client.read_directory(uri).await.unwrap().resources.into_iter();
    all.map(|it| format!("{} {}", it.name, it.mime_type.unwrap())).collect()
}

fn sent(wire: &Wire, method: &str) -> usize {
    wire.lock().unwrap().iter().filter(|it| it.1["method"] == method).count()
}

/// A client of a server that answers every read with these contents.
async fn reading(runtime: &Runtime, contents: ResourceContents) -> (Client, Wire) {
    let server = Server::new("fixed", "1");
    server.method("resources/read", move |_: Call, _: Object| {
        ready(Ok(ResourceResult::from(contents.clone())))
    });
    join(runtime, &server, client(MODERN)).await
}

fn entry(frontmatter: Value, resources: Value) -> Skill {
    let entry =
        json!({ "uri": "skill://a/SKILL.md", "frontmatter": frontmatter, "resources": resources });
    Json::from(entry).try_into().unwrap()
}

fn write(folder: &Path, path: &str, text: &str) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), text).unwrap();
}

#[cfg(unix)]
fn link_to(top: &Path, target: &str) {
    write(&top.join("b"), target, "secret");
    symlink(target, top.join("b/x")).unwrap();
}

on_both! {
    async fn skills_are_listed_and_read_in_every_revision(runtime) {
        for &version in Version::ALL {
            let (client, wire) = join(runtime, &server(), client(version)).await;
            let list = client.list_skills().await.unwrap();
            let names: Vec<_> = list.skills.iter().map(Skill::name).collect();
            assert_eq!(names, ["refunds", "partial", "git"]);
            assert_eq!(list.ttl_ms.is_some(), version.is_modern());
            assert_eq!((sent(&wire, "skills/list"), sent(&wire, "resources/read")), (2, 0));

            let skill = client.get_skill(REFUNDS).await.unwrap();
            assert_eq!(skill, list.skills[0]);
            let abc = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
            let email = SkillResource::new("skill://billing/refunds/examples/an%20%C3%A9mail.md", abc, 3u64);
            assert!(matches!(&skill.resources, SkillResources::Listed(all) if all.len() == 5 && all.contains(&email)));
            assert_eq!(client.read_skill(&skill).await.unwrap(), skill_md("refunds"));
            assert_eq!(client.read_skill(&list.skills[1]).await.unwrap(), skill_md("partial"));
            assert_eq!(client.read_skill_file(&skill, "logo.png").await.unwrap(), LOGO);
            for path in ["examples/an émail.md", "./partial/../examples/an émail.md", &email.uri] {
                assert_eq!(client.read_skill_file(&skill, path).await.unwrap(), b"abc");
            }
        }
    }

    async fn every_level_is_a_directory_and_nothing_else_is(runtime) {
        for version in [Version::V2025_11_25, MODERN] {
            let (client, _) = join(runtime, &server(), client(version)).await;
            assert_eq!(children(&client, "skill://billing").await, ["refunds inode/directory"]);
            assert_eq!(
                children(&client, "skill://billing/refunds").await,
                ["refunds text/markdown", "examples inode/directory", "logo.png image/png", "partial inode/directory"],
            );
            for uri in [REFUNDS, "skill://bill", "skill://billing/refunds/..", "skill://", "skill:", ""] {
                let error = client.read_directory(uri).await.unwrap_err();
                assert_eq!(error.rpc().unwrap().code, ErrorCode::INVALID_PARAMS, "{uri}");
            }
            let error = client.get_skill("skill://billing/refunds/examples/SKILL.md").await.unwrap_err();
            assert_eq!(error.rpc().unwrap().code, ErrorCode::INVALID_PARAMS);
        }
    }

    async fn a_skill_that_is_replaced_or_removed_leaves_no_file_and_fails_its_old_entry(runtime) {
        let server = server();
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        let old = client.get_skill(REFUNDS).await.unwrap();
        server.skill(SkillFiles::new(skill_md("refunds").replace("brief", "quick")).prefix("billing")).unwrap();
        let error = client.read_skill(&old).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unverified && error.to_string().contains("digest"), "{error}");
        assert!(client.read_skill(&client.get_skill(REFUNDS).await.unwrap()).await.unwrap().contains("quick"));
        assert_eq!(listed(&client).await, [REFUNDS, "skill://git/SKILL.md"]);
        assert_eq!(client.list_resources().await.unwrap().resources.len(), 2);

        assert!(server.remove_skill(REFUNDS) && !server.remove_skill(REFUNDS));
        assert_eq!(listed(&client).await, ["skill://git/SKILL.md"]);
        assert_eq!(client.list_resources().await.unwrap().resources.len(), 1);
    }

    async fn one_hidden_file_hides_its_skill_from_every_method_through_any_mount(runtime) {
        let hiding = |name: &'static str| {
            let settings = Server::builder(Implementation::new("hiding")).page_size(1).cache_scope(CacheScope::Public);
            settings.visible(move |_, item| !item.name().ends_with(name)).build()
        };
        let [own, outer, inner] = ["logo.png"; 3].map(hiding);
        for server in [&own, &inner] {
            server.skill(refunds()).unwrap();
        }
        own.skill(SkillFiles::new(skill_md("git"))).unwrap();
        outer.mount("all", &server()).unwrap();
        let (open, git) = (Server::new("open", "1"), Server::new("git", "1"));
        git.skill(SkillFiles::new(skill_md("git"))).unwrap();
        open.mount("git", &git).unwrap().mount("billing", &inner).unwrap();

        for server in [own, outer, open] {
            server.raw_tool("can", |cx: Call, ()| ready(Ok(cx.can_read("skill://billing/refunds/logo.png").to_string())));
            for version in [Version::V2025_11_25, MODERN] {
                let (client, wire) = join(runtime, &server, client(version)).await;
                assert_eq!(client.call_tool("can", ()).await.unwrap().text(), "false");
                assert_eq!(listed(&client).await, ["skill://billing/refunds/partial/SKILL.md", "skill://git/SKILL.md"]);
                assert_eq!(children(&client, "skill://billing/refunds").await, ["partial inode/directory"]);
                client.read_directory("skill://billing/refunds/examples").await.unwrap_err();
                let hidden = client.get_skill(REFUNDS).await.unwrap_err().to_string();
                let unknown = client.get_skill("skill://none").await.unwrap_err().to_string();
                assert_eq!(hidden.replace(REFUNDS, "skill://none"), unknown);
                client.read_skill(&client.get_skill("skill://git/SKILL.md").await.unwrap()).await.unwrap();
                let wire = wire.lock().unwrap();
                let mut about_skills = wire.iter().map(|it| it.1.to_string()).filter(|it| it.contains("skill://"));
                assert!(about_skills.all(|it| !it.contains("logo") && !it.contains("public")));
            }
        }
    }

    async fn what_is_hidden_is_taken_out_of_a_handlers_own_skills(runtime) {
        let server = Server::builder(Implementation::new("own"))
            .extension(mcp_proto::SKILLS_EXTENSION, Object::new().with("directoryRead", true))
            .visible(|_, item| !item.name().contains("secret"))
            .build();
        let skill = |uri: &str| Skill::new(uri, Object::new(), vec![SkillResource::new(uri.replace("open/SKILL", "secret"), "", 0u64)]);
        let all = ["skill://a/SKILL.md", "skill://secret/SKILL.md", "skill://b/open/SKILL.md"];
        server.method("skills/list", move |_: Call, _: Object| ready(Ok(SkillList::new().skills(all.map(skill).to_vec()))));
        server.method("skills/get", move |_: Call, it: Object| ready(Ok(SkillResult::new(skill(it["uri"].as_str().unwrap())))));
        server.method("resources/directory/read", move |_: Call, _: Object| {
            ready(Ok(ResourceList::new().resources(all.map(|it| Resource::new(it, "")).to_vec())))
        });
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        assert_eq!(listed(&client).await, all[..1]);
        assert_eq!(client.read_directory("skill://a").await.unwrap().resources.len(), 2);
        let error = client.read_directory("skill://secret").await.unwrap_err();
        assert_eq!(error.rpc(), Some(&RpcError::invalid_params("no such directory: skill://secret")));
        client.get_skill(all[0]).await.unwrap();
        for uri in &all[1..] {
            let error = client.get_skill(uri).await.unwrap_err();
            assert_eq!(error.rpc().unwrap().code, ErrorCode::INVALID_PARAMS);
            assert_eq!(error.rpc().unwrap().message, format!("no such skill: {uri}"));
        }

        server.method("resources/directory/read", move |_: Call, _: Object| {
            ready(Ok(ResourceList::new().resources(vec![Resource::new("skill://b/secret.md", "")])))
        });
        assert_eq!(client.read_directory("skill://b").await.unwrap_err().rpc().unwrap().code, ErrorCode::INVALID_PARAMS);
    }

    async fn a_hidden_skill_md_hides_the_files_of_its_skill_and_no_others(runtime) {
        let files = ["SKILL.md", "logo.png", "partial/SKILL.md", "partial/x"].map(|it| format!("skill://billing/refunds/{it}"));
        for (hidden, expected) in [
            (0, [false; 4]),
            (1, [true, false, true, true]),
            (2, [true, true, false, false]),
        ] {
            let hidden = files[hidden].clone();
            let server = Server::builder(Implementation::new("hiding")).visible(move |_, item| item.name() != hidden).build();
            server.skill(refunds().file("partial/x", "")).unwrap();
            let (client, _) = join(runtime, &server, client(MODERN)).await;
            let listed = client.list_resources().await.unwrap().resources;
            for (uri, is_visible) in files.iter().zip(expected) {
                assert_eq!(listed.iter().any(|it| it.uri == *uri), is_visible, "{uri}");
                assert_eq!(client.read_resource(uri).await.is_ok(), is_visible, "{uri}");
            }
        }
    }

    async fn a_mounts_generated_skills_need_the_outer_server_to_declare_them_and_have_none(runtime) {
        let declaring = || Server::builder(Implementation::new("own")).extension(mcp_proto::SKILLS_EXTENSION, Object::new()).build();
        let (inner, silent, outer) = (declaring(), Server::new("silent", "1"), declaring());
        inner.method("skills/list", |_: Call, _: Object| ready(Ok(SkillList::new().skills(vec![entry(json!({}), json!("dynamic"))]))));
        let (unaware, _) = join(runtime, silent.mount("", &inner).unwrap(), client(MODERN)).await;
        assert_eq!(unaware.list_skills().await.unwrap_err().kind(), ErrorKind::Incompatible);
        let (client, _) = join(runtime, outer.mount("", &inner).unwrap(), client(MODERN)).await;
        assert_eq!(listed(&client).await, ["skill://a/SKILL.md"]);
        outer.skill(SkillFiles::new(skill_md("git"))).unwrap();
        assert_eq!(listed(&client).await, ["skill://git/SKILL.md"]);
    }

    async fn a_raw_request_gets_one_page_and_its_cursor(runtime) {
        let (client, wire) = join(runtime, &server(), client(MODERN)).await;
        for (method, member) in [("skills/list", "skills"), ("resources/directory/read", "resources")] {
            let page = client.request(method, Object::new().with("uri", "skill://billing/refunds")).await.unwrap();
            assert_eq!((page[member].as_array().unwrap().len(), sent(&wire, method)), (2, 1));
            assert!(page["nextCursor"].as_str().is_some() && mcp_proto::method::list_member(method).is_none());
        }
    }

    async fn the_entry_of_another_skill_is_refused(runtime) {
        let server = server();
        server.method("skills/get", |_: Call, _: Object| ready(Ok(SkillResult::new(entry(json!({}), json!("dynamic"))))));
        let (client, _) = join(runtime, &server, client(MODERN)).await;
        client.get_skill("skill://%61/SKILL.md").await.unwrap();
        let error = client.get_skill(REFUNDS).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unverified && error.to_string().contains("entry of `skill://a/"), "{error}");
    }

    async fn a_method_that_the_server_has_not_declared_is_not_sent(runtime) {
        let plain = Server::new("plain", "1");
        let (early, wire) = join(runtime, &plain, client(MODERN)).await;
        let error = early.list_skills().await.unwrap_err();
        assert_eq!((error.kind(), error.delivery()), (ErrorKind::Incompatible, Delivery::NotSent));
        assert_eq!(sent(&wire, "skills/list"), 0);
        assert_eq!(early.request("skills/list", ()).await.unwrap_err().kind(), ErrorKind::Rpc);
        let (late, _) = join(runtime, plain.offer_skills(), client(MODERN)).await;
        assert!(listed(&late).await.is_empty() && late.server().unwrap().capabilities.resources.is_some());

        let own = Server::builder(Implementation::new("own")).extension(mcp_proto::SKILLS_EXTENSION, Object::new()).build();
        own.method("skills/list", |_: Call, _: Object| ready(Ok(SkillList::new())));
        let (client, _) = join(runtime, &own, client(MODERN)).await;
        assert!(listed(&client).await.is_empty());
        assert!(client.read_directory("skill://a").await.unwrap_err().to_string().contains("directoryRead"));
    }

    async fn a_file_that_differs_from_its_entry_is_refused_with_the_cause(runtime) {
        let text = "---\nname: a\ndescription: b\nmetadata: {version: 1.0}\n---\n";
        let (client, _) = reading(runtime, ResourceContents::new("skill://a/SKILL.md").text(text)).await;
        let fields = json!({ "description": "b", "name": "a", "metadata": { "version": 1 } });
        assert_eq!(client.read_skill(&entry(fields.clone(), json!("dynamic"))).await.unwrap(), text);

        let file = |size| json!([{ "uri": "skill://a/SKILL.md", "digest": "sha256:00", "size": size }]);
        let with = |key: &str, value| {
            let mut fields = fields.clone();
            fields[key] = value;
            entry(fields, json!("dynamic"))
        };
        for (skill, cause) in [
            (entry(fields.clone(), file(1)), "entry says 1"),
            (entry(fields.clone(), file(text.len())), "digest"),
            (with("description", json!("c")), "`description`"),
            (with("metadata", json!({ "version": "1.0" })), "`metadata`"),
            (with("license", json!(null)), "`license`"),
            (entry(json!({ "name": "a", "description": "b" }), json!("dynamic")), "`metadata`"),
        ] {
            let error = client.read_skill(&skill).await.unwrap_err();
            assert!(error.kind() == ErrorKind::Unverified && error.to_string().contains(cause), "{error}");
        }
    }

    async fn nothing_is_read_outside_a_skills_folder_or_its_entry(runtime) {
        let (client, wire) = reading(runtime, ResourceContents::new("").text("")).await;
        let fields = json!({ "name": "a", "description": "b" });
        let dynamic = entry(fields.clone(), json!("dynamic"));
        for path in ["..", "../b/x", "x/../../b", "/x", "/../x", "x\\..\\y", "C:x", "", "skill://b/x", "skill://a/%2e%2e/b"] {
            assert_eq!(client.read_skill_file(&dynamic, path).await.unwrap_err().kind(), ErrorKind::InvalidInput, "{path}");
        }
        let listing = |uris: &[&str]| {
            entry(fields.clone(), uris.iter().map(|uri| json!({ "uri": uri, "digest": "", "size": 0 })).collect())
        };
        let own = "skill://a/SKILL.md";
        for (skill, cause) in [
            (listing(&[own]), "does not list `x`"),
            (listing(&["skill://a/x"]), "does not list `SKILL.md`"),
            (listing(&[own, "skill://a/x", "skill://a/%78"]), "twice"),
            (listing(&[own, "skill://a/x", "skill://ab/x"]), "outside"),
            (listing(&[own, "skill://a/x", "skill://a/..%2Fb"]), "outside"),
            (entry(json!({ "name": "b", "description": "b" }), json!("dynamic")), "not that of its folder"),
        ] {
            let error = client.read_skill_file(&skill, "x").await.unwrap_err();
            assert!(error.kind() == ErrorKind::Unverified && error.to_string().contains(cause), "{error}");
        }
        assert_eq!(sent(&wire, "resources/read"), 0);
    }

    async fn a_folder_is_served_as_it_was_when_it_was_added(runtime) {
        let (temporary, server) = (tempfile::tempdir().unwrap(), Server::new("folders", "1"));
        let top = temporary.path();
        write(top, "all/billing/refunds/SKILL.md", &skill_md("refunds"));
        write(top, "all/billing/refunds/notes/a.md", "before");
        write(top, "all/billing/refunds/.env", "secret");
        write(top, "all/README.md", "no skill");
        write(top, "elsewhere/v2/SKILL.md", &skill_md("git"));
        #[cfg(unix)]
        for (target, link) in [("notes/a.md", "all/billing/refunds/b.md"), ("../elsewhere/v2", "all/git")] {
            symlink(target, top.join(link)).unwrap();
        }
        // A link needs a privilege there.
        if cfg!(windows) {
            write(top, "all/billing/refunds/b.md", "before");
            write(top, "all/git/SKILL.md", &skill_md("git"));
        }
        server.skills_from(top.join("all")).unwrap();
        write(top, "all/billing/refunds/notes/a.md", "after");
        if cfg!(windows) {
            write(top, "all/billing/refunds/b.md", "after");
        }

        let (client, _) = join(runtime, &server, client(MODERN)).await;
        assert_eq!(listed(&client).await, [REFUNDS, "skill://git/SKILL.md"]);
        assert_eq!(
            children(&client, "skill://billing/refunds").await,
            ["refunds text/markdown", "b.md text/markdown", "notes inode/directory"],
        );
        let skill = client.get_skill(REFUNDS).await.unwrap();
        assert_eq!(client.read_skill_file(&skill, "b.md").await.unwrap(), b"before");

        server.skills_from(top.join("all/billing/refunds")).unwrap();
        let skill = client.get_skill("skill://refunds/SKILL.md").await.unwrap();
        assert_eq!(client.read_skill_file(&skill, "b.md").await.unwrap(), b"after");
    }
}

#[cfg(unix)]
#[test]
fn a_bad_folder_is_named_and_adds_nothing() {
    type Spoil = fn(&Path);
    let cases: [(Spoil, &str); 10] = [
        (|it| link_to(it, ".env"), "b/x: it is a link to or through a name that starts with a dot"),
        (|it| link_to(it, "sub/.git/config"), "starts with a dot"),
        (
            |it| symlink("../a/SKILL.md", it.join("b/x")).unwrap(),
            "b/x: it is a link that leads out",
        ),
        (|it| symlink("..", it.join("b/x")).unwrap(), "b/x: it is a link that leads out"),
        (|it| symlink(".", it.join("b/x")).unwrap(), "b/x: it is not a regular file"),
        (|it| symlink("gone", it.join("b/x")).unwrap(), "b/x: No such file"),
        (|it| symlink(".", it.join("c")).unwrap(), "c: it is a link to a folder"),
        (|it| write(it, "b/SKILL.md", &skill_md("c")), "b: the skill `c` must have its folder's"),
        (|it| (0..600).for_each(|n| write(it, &format!("b/{n}"), "")), "more than 512 files"),
        (|it| fs::File::create(it.join("b/x")).unwrap().set_len(1 << 32).unwrap(), "than 16 MiB"),
    ];
    for (spoil, cause) in cases {
        let (top, server) = (tempfile::tempdir().unwrap(), Server::new("folders", "1"));
        assert!(server.skills_from(&top).unwrap_err().to_string().contains("no SKILL.md"));
        for name in ["a", "b"] {
            write(top.path(), &format!("{name}/SKILL.md"), &skill_md(name));
        }
        spoil(top.path());
        let error = server.skills_from(&top).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert!(!server.remove_skill("skill://a/SKILL.md"));
    }
}

#[test]
fn a_bad_skill_is_refused_with_the_cause() {
    let good = || SkillFiles::new(skill_md("a"));
    let with = |more: &str| SkillFiles::new(format!("---\nname: a\ndescription: b\n{more}\n---\n"));
    let doubling = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let mut cases = vec![
        (SkillFiles::new("# A"), "does not begin with"),
        (SkillFiles::new("---\nname: a\n"), "no `---` line to end it"),
        (SkillFiles::new(b"---\n\xff\n---\n"), "not UTF-8"),
        (SkillFiles::new("---\n- a\n---\n"), "`key: value`"),
        (SkillFiles::new("---\nname: a\n---\n"), "`description` must be text"),
        (
            SkillFiles::new("---\nname: a\ndescription: Use when: asked\n---\n"),
            "line 3 of SKILL.md",
        ),
        (SkillFiles::new(skill_md(&"a".repeat(65))), "`name` must be text of 1 to 64"),
        (with("name: b"), "line 4 of SKILL.md: the key `name` is there twice"),
        (with(&format!("compatibility: {}", "x".repeat(501))), "`compatibility`"),
        (with(&format!("x: {}{}", "[".repeat(40), "]".repeat(40))), "32 deep"),
        (with(&format!("k0: &a0 x\n{}", doubling.collect::<String>())), "aliases"),
        (with("x: &x [*x]"), "refers to itself"),
        (with(&"#".repeat(300_000)), "over 256 KiB"),
        (good().file("SKILL.md", ""), "there twice"),
        (good().file("x", "").file("x/y", ""), "`x` is both a file and a folder"),
        (good().prefix("../x"), "prefix `../x`"),
        (good().prefix("git"), "`skill://git/a/` is inside `skill://git/`"),
        (SkillFiles::new(skill_md("billing")), "is inside `skill://billing/`"),
    ];
    let names = ["A", "a--b", "-a", "a_b", "a/b"];
    cases.extend(names.map(|it| (SkillFiles::new(skill_md(it)), "single hyphens")));
    let paths = ["../x", "/x", "x/", "./x", "x\\y", "C:/x", "x\ny", ""];
    cases.extend(paths.map(|it| (good().file(it, ""), "inside the skill's folder")));
    let server = server();
    for (skill, cause) in cases {
        let error = server.skill(skill).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause),
            "{error}"
        );
    }
    let full = (1..512).fold(good(), |skill, n| skill.file(n.to_string(), ""));
    server.skill(full.clone()).unwrap();
    assert_eq!(server.skill(full.file("more", "")).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn numbers_of_frontmatter_are_compared_with_all_their_digits() {
    for (written, listed, is_same) in [
        ("9007199254740993", "9007199254740993", true),
        ("9007199254740993", "9007199254740992", false),
        ("9007199254740993", "9007199254740992.0", false),
        ("+18446744073709551617", "18446744073709551617", true),
        ("18446744073709551617", "18446744073709551616", false),
        ("1e20", "100000000000000000000", true),
        ("-0.0", "0", true),
    ] {
        let text = format!("---\nname: a\ndescription: b\nn: {written}\n---\n");
        let mut skill = entry(json!({ "name": "a", "description": "b" }), json!("dynamic"));
        skill.frontmatter.insert("n", listed.parse::<Json>().unwrap());
        let read = mcp_session::skills::FileRead::new(&skill, "SKILL.md").unwrap();
        let verified = read.verify(ResourceResult::from(&*text).into());
        assert_eq!(verified.is_ok(), is_same, "{written} and {listed}");
    }
}

#[test]
fn frontmatter_has_the_values_of_yamls_core_schema() {
    let yaml = "\u{feff}---\r\nname: a\r\ndescription: >-\r\n  one\r\n  two\r\n\
        text: [yes, '1', !!str 2, 1.2.3, 2026-01-01, 1_000, ., inf, -nan, 0x]\r\n\
        numbers: [1, -1.5, +2, 007, .5, 1e3, 0x1f, 0o17]\r\n\
        others: &others {1: True, none: ~, empty: }\r\nagain: *others\r\n--- \r\n---\r\n";
    let others = json!({ "1": true, "none": null, "empty": null });
    let fields = json!({
        "name": "a", "description": "one two", "others": others, "again": others,
        "text": ["yes", "1", "2", "1.2.3", "2026-01-01", "1_000", ".", "inf", "-nan", "0x"],
        "numbers": [1, -1.5, 2, 7, 0.5, 1000, 31, 15],
    });
    let read = mcp_session::skills::FileRead::new(&entry(fields, json!("dynamic")), "SKILL.md");
    assert_eq!(read.unwrap().verify(ResourceResult::from(yaml).into()).unwrap(), yaml.as_bytes());
}
