//! What has been said to a model so far. All that reaches a model passes through here, and so through `pii`.

use flow_machine::EventKind;
use flow_protocol::{FinishReason, Message, Model, ModelCall, ModelReply, ReadDocument, ReadText, ToolSpec};
use flow_reply::{Problems, Reader};

use super::messages::image_url;
use super::privacy::Privacy;
use super::resource::read_sampling;
use super::{Inherited, Pii, describe_model, read_model, user};
use crate::declared::*;

const ABOUT_MARKERS: &str = "A marker in square brackets that ends in a number stands for private data. \
    Wherever that data is needed, copy the marker exactly.";
const CUT_OFF: &str = "the reply was cut off by the token limit";

/// What a node may say about its calls to a model.
#[derive(Default)]
pub(crate) struct Settings<'a> {
    pub sampling: args::Sampling<'a>,
    pub pii: args::LlmPii,
    pub stream: bool,
    /// A reply that is cut off is not asked for again, since a briefer one would leave things out.
    pub complete: bool,
}

pub(crate) struct Conversation {
    /// The next call. Its messages are shared with the calls before it.
    call: ModelCall,
    privacy: Privacy,
    complete: bool,
    /// The only files that the model may name.
    pub files: Vec<Arc<FileRef>>,
    pub warnings: Vec<String>,
    /// Of all its calls together.
    pub response_time_ms: u64,
}

impl Conversation {
    pub fn new(cx: &Cx, model: &Resource, settings: Settings) -> Res<Conversation> {
        let Settings { sampling, pii, stream, complete } = settings;
        let (mut model, mut sampling) = (read_model(model)?, read_sampling(sampling));
        if let Some(cap) = cx.inherited::<Inherited>().and_then(|inherited| inherited.max_tokens) {
            if sampling.max_tokens.is_none() && !model.fallback.is_empty() && !cx.program().edition.is_first() {
                cap_each(&mut model, cap);
            } else {
                sampling.max_tokens =
                    Some(sampling.max_tokens.or(model.sampling.max_tokens).map_or(cap, |own| own.min(cap)));
            }
        }
        let privacy = Privacy::new(cx, pii);
        let call = ModelCall {
            model: Arc::new(model),
            system: None,
            messages: Vec::new(),
            tools: Arc::new([]),
            tools_withdrawn: false,
            schema: None,
            sampling,
            stream,
            markers: None,
            redact: matches!(privacy.mode(), Pii::Redact(_)),
        };
        Ok(Conversation { call, privacy, complete, files: Vec::new(), warnings: Vec::new(), response_time_ms: 0 })
    }

    /// Goes on with the model of `other`, and with the cap that was worked out for it.
    pub fn take_model_of(&mut self, other: Conversation) {
        (self.call.model, self.call.sampling.max_tokens) = (other.call.model, other.call.sampling.max_tokens);
    }

    pub fn pii(&self) -> Pii {
        self.privacy.mode()
    }

    /// Sets the system prompt, with a paragraph for each part.
    pub fn instruct<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) {
        let about_markers = matches!(self.pii(), Pii::Mask(_)).then_some(ABOUT_MARKERS);
        let parts: Vec<_> = parts.into_iter().chain(about_markers).filter(|part| !part.trim().is_empty()).collect();
        self.call.system = (!parts.is_empty()).then(|| self.privacy.hide(&parts.join("\n\n")));
    }

    pub fn offer(&mut self, tools: Arc<[ToolSpec]>) {
        self.call.tools = tools;
    }

    pub fn withdraw_tools(&mut self) {
        self.call.tools_withdrawn = !self.call.tools.is_empty();
    }

    pub fn want(&mut self, schema: Json) {
        self.call.schema = Some(Arc::new(schema));
    }

    pub fn also_stop_at(&mut self, text: &str) {
        let own = self.call.sampling.stop.take().or_else(|| self.call.model.sampling.stop.clone());
        self.call.sampling.stop = Some(own.into_iter().flatten().chain([text.to_owned()]).collect());
    }

    pub fn say(&mut self, message: Message) {
        self.call.messages.push(Arc::new(self.privacy.hide_message(message)));
    }

    /// A user's message with its files. Each of `images` is a file, a URL or base64.
    pub async fn compose<'a>(
        &mut self,
        cx: &Cx,
        text: String,
        attachments: List<'a, &'a Arc<FileRef>>,
        images: &'a [Value],
    ) -> Res<Message> {
        let mut message = user(text);
        message.image_urls = images.iter().filter_map(Value::as_str).map(image_url).collect::<Res<_>>()?;
        let reads_pdfs = !cx.program().edition.is_first();
        for file in attachments.iter().chain(List::<&Arc<FileRef>>::new(images)) {
            self.files.push(file.clone());
            let is_pdf = file.media_type == "application/pdf";
            if self.pii() == Pii::Off || is_image(file) || is_pdf && !reads_pdfs {
                message.attachments.push(FileRef::clone(file));
                continue;
            }
            // An attachment is read on its way out, after `pii` could have seen it.
            let text = match is_pdf {
                true => cx.call(ReadDocument(FileRef::clone(file).into())).await?,
                false => cx.call(ReadText(FileRef::clone(file).into())).await?,
            };
            message.content += &format!("\n\n<file name={:?}>\n{text}\n</file>", file.name);
        }
        if self.pii() != Pii::Off && message.attachments.len() + message.image_urls.len() > 0 {
            let sent = if reads_pdfs { "Images" } else { "Images and PDFs" };
            let warning = format!("{sent} were sent as they are: `pii` reads only text.");
            cx.warn_host(&warning);
            self.warnings.push(warning);
        }
        Ok(message)
    }

    /// Calls the model, and adds its message just as it came. The node's `retry` repeats this call alone.
    /// The reply that it gives has personal data restored or removed.
    pub async fn ask(&mut self, cx: &Cx) -> Res<ModelReply> {
        let call = || ModelCall { markers: self.privacy.markers(), ..self.call.clone() };
        let reply = cx.retrying(|| cx.call(call())).await?;
        self.response_time_ms = self.response_time_ms.saturating_add(reply.response_time_ms);
        self.call.messages.push(Arc::new(reply.message.clone()));
        for warning in reply.warnings {
            if !self.warnings.contains(&warning) {
                cx.warn_host(&warning);
                self.warnings.push(warning);
            }
        }
        let message = self.privacy.reveal(reply.message);
        let reasoning = reply.reasoning.map(|text| self.privacy.show(&text));
        Ok(ModelReply { message, reasoning, warnings: Vec::new(), ..reply })
    }

    /// Puts `message` in place of the model's last.
    pub fn correct(&mut self, message: Message) {
        self.call.messages.pop();
        self.say(message);
    }

    /// Answers the model's last message in words, whatever it asked for.
    pub fn send_back(&mut self, objection: &str) {
        let last = self.call.messages.pop().filter(|last| !last.content.trim().is_empty());
        self.call.messages.extend(last.map(|last| match last.tool_calls.is_empty() {
            true => last,
            false => Arc::new(Message { role: last.role, ..user(last.content.as_str()) }),
        }));
        self.say(user(objection));
    }

    /// Reads `reply`, and sends what does not fit back, up to `repairs` times. `reply` ends as the one that fitted.
    pub async fn read<T>(
        &mut self,
        cx: &Cx,
        reply: &mut ModelReply,
        repairs: u64,
        read: impl Fn(&Reader, &str) -> Result<T, Problems>,
    ) -> Res<T> {
        let mut repaired: usize = 0;
        loop {
            let text = &reply.message.content;
            let failure = |message: String| FlowError::validation(message).with_details(json!({ "response": text }));
            let problems = match reply.finish_reason {
                FinishReason::Refusal | FinishReason::ContentFilter => {
                    return Err(failure(format!("the model refused to answer: {text}")));
                }
                FinishReason::Length => Problems::whole(CUT_OFF),
                _ => match read(&Reader { program: cx.program(), files: &self.files }, text) {
                    Ok(value) => return Ok(value),
                    Err(problems) => problems,
                },
            };
            let cut_off = reply.finish_reason == FinishReason::Length;
            if repaired as u64 == repairs || cut_off && self.complete {
                let advice = if cut_off { "; raise `maxTokens` or `maxOutputTokens`" } else { "" };
                let tries = if repaired == 0 { String::new() } else { format!(" in {} tries", repaired + 1) };
                return Err(failure(format!("the model gave no reply that fits its type{tries}: {problems}{advice}")));
            }
            repaired += 1;
            let cx = cx.child("repair", repaired);
            cx.emit(|| EventKind::Repairing { repair: repaired, problems: problems.to_string() });
            let manner = if cut_off { "more briefly" } else { "corrected" };
            self.send_back(&format!(
                "That cannot be used: {problems}. Give the whole answer again, {manner}, as JSON alone."
            ));
            self.withdraw_tools();
            *reply = self.ask(&cx).await?;
        }
    }

    pub fn model_info(&self, reply: &ModelReply) -> results::ModelInfo {
        describe_model(&self.call.model, reply.answered_by, reply.model_id.as_deref(), "chat")
    }

    /// The `warnings` of a result that ends in `reply`. One about the reply is an event too, since few flows read them.
    pub fn warnings(&self, cx: &Cx, reply: &ModelReply) -> Vec<String> {
        let ending = reply.flaw().inspect(|flaw| cx.warn_host(flaw));
        self.warnings.iter().cloned().chain(self.privacy.warning()).chain(ending.map(str::to_owned)).collect()
    }
}

/// A cap on the call itself would lift the lower `maxTokens` of a fallback.
fn cap_each(model: &mut Model, cap: u64) {
    model.sampling.max_tokens = Some(model.sampling.max_tokens.map_or(cap, |own| own.min(cap)));
    model.fallback.iter_mut().for_each(|fallback| cap_each(fallback, cap));
}

pub(crate) fn is_image(file: &FileRef) -> bool {
    file.media_type.starts_with("image/") && file.media_type != "image/svg+xml"
}
