//! Chromium, without a window, driven through `gmp-agent/page/test/drive.js`.

use crate::need::{self, Missing};
use crate::{Child, eventually};
use serde_json::{Value, json};
use std::process::Command;

/// A browser with one page. Dropping it closes it.
pub struct Browser {
    driver: Child,
}

impl Browser {
    /// Starts the `chromium` that is on the path.
    pub fn start() -> Result<Self, Missing> {
        let chromium = need::program("chromium", "chromium")?;
        let script = crate::npm::package("gmp-agent/page")?.join("test/drive.js");
        let driver = Child::ready(Command::new("node").arg(script).arg(chromium));
        Ok(Self { driver })
    }

    /// Has the driver do one of its actions, and returns the result.
    #[track_caller]
    pub fn act(&mut self, action: &str, args: &[&str]) -> Value {
        self.driver.send(&json!([action, args]).to_string());
        let mut answer: Value = serde_json::from_str(&self.driver.line()).expect("it is JSON");
        assert!(answer["error"].is_null(), "{action} {args:?}: {answer}");
        answer["value"].take()
    }

    /// The visible text of all that `selector` finds.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.act("text", &[selector]);
        text.as_str().expect("it is text").into()
    }

    /// The same, as soon as `text` is in it.
    #[track_caller]
    pub fn until(&mut self, selector: &str, text: &str) -> String {
        eventually(&format!("{selector} shows {text:?}"), || {
            Some(self.text(selector)).filter(|shown| shown.contains(text))
        })
    }
}

impl Drop for Browser {
    /// A browser that was killed would leave its profile behind.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.act("close", &[]);
        }
    }
}
