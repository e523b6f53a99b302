//! FT.CONFIG, which knows search's settings by their older names.

use config::Setting;
use config::modules::SEARCH_OPTIONS;
use engine::prelude::*;

use crate::modules::search::family;

pub(in crate::modules::search) static FAMILY: Family = family(&[Command::container(
    "ft.config",
    &[
        Command::new("ft.config|get", 3, ADMIN, get).doc(
            "1.0.0",
            "option",
            "Gives an option, or with `*` all.",
        ),
        Command::new("ft.config|set", 4, ADMIN, set).doc(
            "1.0.0",
            "option value",
            "Changes an option.",
        ),
        Command::help("ft.config|help", "1.0.0"),
    ],
)
.doc("1.0.0", "", "Reads and changes the settings of search.")]);

fn get(ctx: &mut Context, args: Args) -> Result {
    let is_wanted =
        |(option, _): &&(&str, &str)| glob::matches_ignoring_case(args[2], option.as_bytes());
    let found: Vec<_> = SEARCH_OPTIONS.iter().filter(is_wanted).collect();
    let is_resp3 = ctx.reply.is_resp3();
    if is_resp3 {
        ctx.reply.map(found.len())
    } else {
        ctx.reply.array(found.len())
    }
    for (option, name) in found {
        if !is_resp3 {
            ctx.reply.array(2);
        }
        ctx.reply.status(option);
        let setting = Setting::find(name.as_bytes()).expect("each option names a setting");
        ctx.reply.bulk_or_null(Some(setting.value(ctx.config)).filter(|value| !value.is_empty()));
    }
    Ok(())
}

fn set(ctx: &mut Context, args: Args) -> Result {
    let found =
        SEARCH_OPTIONS.iter().find(|(option, _)| args[2].eq_ignore_ascii_case(option.as_bytes()));
    let (_, name) = found.ok_or_else(|| Error::of(search::Error::bad_option("Invalid option")))?;
    ctx.engine
        .reconfigure(|config| Ok(config.with_changes(&[(name.as_bytes(), args[3])], false)?))?;
    ctx.reply.ok();
    Ok(())
}

#[test]
fn each_option_names_a_setting() {
    for (_, name) in SEARCH_OPTIONS {
        assert!(Setting::find(name.as_bytes()).is_some(), "{name}");
    }
}
