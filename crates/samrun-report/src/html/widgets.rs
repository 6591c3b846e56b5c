//! Small pieces that several sections use. A status is always a sign and a word, never a colour
//! alone.

use maud::{Markup, html};

/// The class and filter value of a status word.
pub fn slug(word: &str) -> String {
    word.replace(' ', "-")
}

pub fn badge(word: &str) -> Markup {
    html! { span class={ "badge " (slug(word)) } { (word) } }
}

/// The search box and the choice of status above a list. Statuses that nothing has are left out.
pub fn filters(noun: &str, statuses: &[(&str, usize)]) -> Markup {
    html! {
        div .filters .scripted role="search" aria-label=(noun) {
            input type="search" aria-label={ "Filter " (noun) } placeholder={ "Filter " (noun) }
                autocomplete="off" spellcheck="false";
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

/// A stretch of a track that is `total` long.
pub fn bar(class: &str, start: u64, length: u64, total: u64) -> Markup {
    let percent = |part: u64| {
        format!(
            "{:.2}%",
            (part as f64 / total.max(1) as f64).min(1.0) * 100.0
        )
    };
    html! { i class=(class) style={ "left:" (percent(start)) ";width:" (percent(length)) } {} }
}
