//! Small pieces that several sections use. A status is always a sign and a word, never a colour
//! alone.

use maud::{Markup, html};
use samrun_core::text::one_line;

/// Characters of code that fit a line of the narrowest screen.
const NARROW_LINE: usize = 24;
const MAX_UNFOLDED_WARNINGS: usize = 3;

/// The class and filter value of a status word.
pub fn slug(word: &str) -> String {
    word.replace(' ', "-")
}

pub fn badge(word: &str) -> Markup {
    html! { span class={ "badge " (slug(word)) } { (word) } }
}

/// A path or a unit's name, which wraps between its parts and not inside a word.
pub fn path(text: &str) -> Markup {
    let text = one_line(text);
    if text.len() <= NARROW_LINE {
        return html! { code { (text) } };
    }

    let parts = text
        .split_inclusive("::")
        .flat_map(|part| part.split_inclusive('/'));
    html! {
        code {
            @for part in parts {
                @if part.len() <= NARROW_LINE {
                    (part) wbr;
                } @else {
                    @for word in part.split_inclusive(['.', '_', '-']) { (word) wbr; }
                }
            }
        }
    }
}

/// A group of counts, unless all are zero.
pub fn card(title: &str, counts: &[(&str, usize)]) -> Markup {
    html! {
        @if counts.iter().any(|(_, number)| *number > 0) {
            section .panel aria-label={ (title) " counted" } {
                h2 { (title) }
                dl {
                    @for (word, number) in counts {
                        div class=(if *number > 0 { slug(word) } else { "zero".to_owned() }) {
                            dt { (word) } dd { (number) }
                        }
                    }
                }
            }
        }
    }
}

/// A line under a command, such as what really ran.
pub fn labelled(label: &str, command: &str) -> Markup {
    html! { small .message { (label) " " code { (command) } } }
}

/// The line under a headline, which wraps between facts.
pub fn byline(facts: &[String]) -> Markup {
    html! { p .byline .quiet { @for fact in facts { span { (fact) } " " } } }
}

/// More than a few are folded, so that they do not push the failures out of view.
pub fn warnings(messages: &[&str]) -> Markup {
    html! {
        @if messages.len() > MAX_UNFOLDED_WARNINGS {
            details #warnings .notice .warning {
                summary { b { (messages.len()) " warnings" } }
                ul tabindex="0" aria-label="Warnings" { @for message in messages { li { (message) } } }
            }
        } @else {
            @for message in messages { p .notice .warning { b { "Warning " } (message) } }
        }
    }
}

/// The search box and the choice of status above a list. Statuses that nothing has are left out.
pub fn filters(noun: &str, statuses: &[(&str, usize)]) -> Markup {
    html! {
        div .filters .scripted role="search" aria-label=(noun) {
            input type="search" aria-label={ "Filter " (noun) } placeholder={ "Filter " (noun) }
                spellcheck="false";
            div .choices role="radiogroup" aria-label={ "Status of " (noun) } {
                label { input type="radio" name=(noun) value="" checked; "all" }
                @for (word, number) in statuses.iter().filter(|(_, number)| *number > 0) {
                    label {
                        input type="radio" name=(noun) value=(slug(word));
                        (word) " " small { (number) }
                    }
                }
            }
            output {}
        }
    }
}

/// Text that may scroll, so the keyboard must be able to reach it.
pub fn listing(label: &str, text: &str) -> Markup {
    // The parser drops a newline that directly follows `<pre>`.
    html! { pre tabindex="0" role="group" aria-label=(label) { "\n" (text.trim_end()) } }
}

/// A command, with a button that copies it.
pub fn copyable(label: &str, command: &str) -> Markup {
    html! {
        div .copyable {
            (listing(label, command))
            button .copy .scripted type="button" aria-live="polite" { "Copy" }
        }
    }
}

/// A program's output, which the script opens at its end, where the cause of a failure is.
pub fn output(label: &str, text: &str) -> Markup {
    html! { pre .output tabindex="0" role="group" aria-label=(label) { "\n" (text.trim_end()) } }
}

/// A bar on a time line that is `total` long.
pub fn bar(class: &str, start: u64, length: u64, total: u64) -> Markup {
    let percent = |part: u64| {
        format!(
            "{:.2}%",
            (part as f64 / total.max(1) as f64).min(1.0) * 100.0
        )
    };
    html! { i class=(class) style={ "left:" (percent(start)) ";width:" (percent(length)) } {} }
}
