//! The agent's loop: the model answers, its tools run, their results go back.
//!
//! The entry point is [`Task::run`]. It adds the agent's guardrails to the [`Policy`] of the agents around it, and
//! then calls [`Agent::start`] and [`Agent::run`].
//!
//! `start` gathers the tools, recalls from the memories, and writes the system prompt, the history and the prompt
//! into a [`Conversation`]. `run` then repeats these steps:
//!
//! 1. If a limit on rounds, tool calls or tokens is reached, withdraw the tools, ask for a final answer, and finish.
//! 2. Ask the model. With `toolMode: "text"`, [`react`] reads the calls out of the reply's text.
//! 3. If the reply is an answer or holds a stop pattern, finish. One that only thinks, or that answers where it had to
//!    delegate, is sent back.
//! 4. Otherwise run the reply's calls as a [`Round`], and add their results to the conversation.
//!
//! With `step`, the agent finishes after one round. To finish is to read the answer into `T`, record the turn in the
//! memories, and make the result.
//!
//! These hold throughout:
//!
//! - Every tool call gets exactly one result, in the order of the calls, since providers refuse anything else. A call
//!   that fails or is blocked gets its error as its result. Only an internal error or a halted policy ends the agent.
//! - No tool runs before `policy::admit` has let it through, however deep inside the agent it is called.
//! - There are two records. The conversation is what the model sees, with markers for personal data, recalled text and
//!   reminders. [`Progress`] is what the flow gets, and its history can be passed back to continue.
//! - The system prompt and the list of tools stay the same from round to round, as providers' caches need.
//! - Each round and each call has a child context, whose name and index are part of its commands' keys. A stored run
//!   replays by those keys, so they and the order of the commands must not change.

use std::cell::RefCell;

use flow_machine::EventKind;
use flow_protocol::{Message, ModelReply, Role};
use flow_reply::Reader;

use super::calls::Round;
use super::images::Images;
use super::progress::Progress;
use super::tool::{Caller, Tool};
use super::{Policy, Task, instructions, react, toolbox};
use crate::args::{AgentFieldsMode as Mode, AgentFieldsToolMode as ToolMode};
use crate::declared::*;
use crate::models::{Conversation, Settings, is_image, read_messages, usage, user};
use crate::retrieval::{self, Recollection, Turn};

#[derive(Clone, Copy, PartialEq)]
enum StopReason {
    Answered,
    StopPattern,
    MaxIterations,
    MaxToolCalls,
    MaxTotalTokens,
    Step,
}

impl StopReason {
    fn name(self) -> &'static str {
        match self {
            StopReason::Answered => "answered",
            StopReason::StopPattern => "stopPattern",
            StopReason::MaxIterations => "maxIterations",
            StopReason::MaxToolCalls => "maxToolCalls",
            StopReason::MaxTotalTokens => "maxTotalTokens",
            StopReason::Step => "step",
        }
    }
}

/// What a reply comes to.
#[derive(PartialEq)]
enum Intent {
    Answer,
    Call,
    /// It holds a stop pattern.
    Stop,
    /// In text mode, it has neither a call nor an answer.
    Think,
}

pub(super) struct Agent<'a> {
    cx: &'a Cx,
    task: &'a Task<'a>,
    policy: &'a Policy,
    progress: &'a RefCell<Progress>,
    tools: Vec<Tool<'a>>,
    conversation: Conversation,
    images: Images,
    /// The model on `vision`, until an image makes it take over.
    vision: Option<Box<Conversation>>,
    in_text: bool,
    turn_index: usize,
    /// In `mode: "subagents"`, an answer is sent back once if nothing was delegated.
    must_delegate: bool,
}

impl<'a> Agent<'a> {
    pub async fn start(
        cx: &'a Cx,
        task: &'a Task<'a>,
        policy: &'a Policy,
        progress: &'a RefCell<Progress>,
    ) -> Res<Agent<'a>> {
        let fields = &task.fields;
        let vision = fields.vision.filter(|_| fields.attachments.into_iter().flatten().any(|file| is_image(file)));
        let settings =
            || Settings { sampling: fields.sampling, pii: fields.pii, stream: fields.stream, complete: task.complete };
        let mut conversation = Conversation::new(cx, vision.unwrap_or(task.model), settings())?;
        let vision = fields.vision.filter(|_| vision.is_none());
        let vision = vision.map(|model| Conversation::new(cx, model, settings()).map(Box::new)).transpose()?;
        let images = Images::new(fields, policy.pii);
        conversation.files.extend_from_slice(task.files);
        let tools = toolbox::for_agent(cx, task).await?;
        let specs: Arc<[_]> = tools.iter().map(|tool| tool.spec(cx.program())).collect();
        let schema = task.ty.map(|ty| flow_reply::schema(ty, cx.program()));
        let history = read_messages(cx, fields.history.unwrap_or_default(), "history")?;
        let continued = history.iter().rfind(|message| message.role == Role::User).filter(|_| task.prompt.is_empty());
        let question = continued.map_or(task.prompt, |message| message.content.as_str());
        let mut recalled = Box::pin(retrieval::recall(cx, fields, &policy.pii.keep(question))).await?;
        let mut system = instructions::system_prompt(fields, policy)?;
        system.append(&mut recalled.system);
        let in_text = fields.tool_mode == ToolMode::Text;
        if in_text {
            system.push(react::instructions(&specs, schema.as_ref()));
            conversation.also_stop_at(react::STOP);
        } else {
            conversation.offer(specs);
            schema.into_iter().for_each(|schema| conversation.want(schema));
        }
        conversation.instruct(system.iter().map(String::as_str));
        let must_delegate = fields.mode == Mode::Subagents;
        let mut agent = Agent {
            cx,
            task,
            policy,
            progress,
            tools,
            conversation,
            images,
            vision,
            in_text,
            turn_index: 0,
            must_delegate,
        };
        agent.open(history, recalled).await?;
        Ok(agent)
    }

    /// Says the history and the prompt. A history that ends in tools' results is a turn to go on with.
    async fn open(&mut self, mut history: Vec<Message>, recalled: Recollection) -> Res<()> {
        let Task { fields, prompt, files, .. } = self.task;
        let attachments = fields.attachments.unwrap_or_default();
        let named = files.iter().chain(attachments).filter(|_| !self.tools.is_empty());
        let text = instructions::question(fields.context, prompt, named);
        let question = self.conversation.compose(self.cx, text, attachments, &[]).await?;
        let unfinished = history.last().is_some_and(|last| last.role == Role::Tool);
        let asked = history.iter_mut().rfind(|message| message.role == Role::User).filter(|_| unfinished);
        match asked {
            Some(_) if prompt.is_empty() => self.must_delegate = false,
            Some(asked) if asked.content == self.policy.pii.keep(&question.content) => {
                (*asked, self.must_delegate) = (question, false);
            }
            _ => history.push(question),
        }
        let mut questions = history.iter().filter(|message| message.role == Role::User).count();
        self.turn_index = recalled.turns.saturating_add(questions - 1);
        self.progress.borrow_mut().note_passages(&recalled.passages);
        // What was recalled is sent but not remembered, so a `history` that is passed back does not repeat it.
        recalled.history.into_iter().for_each(|message| self.say(message));
        let mut history = history.into_iter().peekable();
        while let Some(mut message) = history.next() {
            let ends_results = message.role == Role::Tool && history.peek().is_none_or(|next| next.role != Role::Tool);
            self.images.admit(self.cx, &mut message);
            self.progress.borrow_mut().remember(message.clone());
            questions -= usize::from(message.role == Role::User);
            if message.role == Role::User && questions == 0 {
                message.content.insert_str(0, &recalled.preface);
            }
            self.say(message);
            if ends_results {
                self.prompt_thinking();
            }
        }
        Ok(())
    }

    fn say(&mut self, message: Message) {
        if let Some(vision) = self.vision.take_if(|_| !message.tool_images.is_empty()) {
            self.conversation.take_model_of(*vision);
        }
        self.conversation.say(if self.in_text { react::as_text(message) } else { message });
    }

    fn prompt_thinking(&mut self) {
        if let Some(text) = self.task.fields.thinking_prompt.filter(|text| !text.is_empty()) {
            self.conversation.say(user(text));
        }
    }

    pub async fn run(mut self) -> Res<results::Agent> {
        loop {
            self.policy.check_halt()?;
            let ending = match self.limit() {
                Some(limit) => Some((self.final_answer(limit).await?, limit)),
                None => self.round().await?,
            };
            if let Some((reply, reason)) = ending {
                return self.finish(reply, reason).await;
            }
        }
    }

    fn limit(&self) -> Option<StopReason> {
        let (fields, progress) = (&self.task.fields, self.progress.borrow());
        let limits = [
            (StopReason::MaxToolCalls, progress.calls() as u64, fields.max_tool_calls),
            (StopReason::MaxTotalTokens, self.cx.spend().usage.total(), fields.max_total_tokens),
            (
                StopReason::MaxIterations,
                progress.rounds() as u64,
                Some(self.policy.max_iterations(fields.max_iterations)),
            ),
        ];
        limits.into_iter().find(|(_, used, most)| most.is_some_and(|most| *used >= most)).map(|(reason, ..)| reason)
    }

    /// Asks the model. In text mode, the calls and the answer are read out of its reply.
    async fn ask(&mut self, cx: &Cx) -> Res<(ModelReply, Intent)> {
        let mut reply = self.conversation.ask(cx).await?;
        let stop_patterns = self.task.fields.stop_patterns.iter();
        let stops = stop_patterns.filter(|pattern| !pattern.is_empty()).any(|pattern| reply.text().contains(pattern));
        let mut only_thought = false;
        if self.in_text {
            let parsed = react::parse(reply.text(), self.progress.borrow().messages());
            let content = match parsed.answer {
                None if stops => reply.text().to_owned(),
                ref answer => answer.clone().unwrap_or_else(|| parsed.thought.clone()),
            };
            reply.message = Message { role: Role::Assistant, tool_calls: parsed.calls, ..user(content) };
            only_thought = parsed.answer.is_none();
            reply.reasoning = Some(parsed.thought).filter(|thought| !thought.is_empty()).or(reply.reasoning.take());
            if parsed.ran_on {
                self.conversation.correct(react::as_text(reply.message.clone()));
            }
        }
        let intent = match (stops, reply.message.tool_calls.is_empty(), only_thought) {
            (true, ..) => Intent::Stop,
            (_, false, _) => Intent::Call,
            (.., true) => Intent::Think,
            _ => Intent::Answer,
        };
        Ok((reply, intent))
    }

    /// Gives the reply that ends the agent, if this round's does.
    async fn round(&mut self) -> Res<Option<(ModelReply, StopReason)>> {
        let (fields, iteration) = (&self.task.fields, self.progress.borrow().rounds() + 1);
        let cx = &self.cx.child("round", iteration);
        self.policy.round.set(iteration);
        let (reply, intent) = self.ask(cx).await?;
        let calls = if intent == Intent::Call { &reply.message.tool_calls[..] } else { &[] };
        let aloud = Some(reply.text()).filter(|text| !text.is_empty() && !calls.is_empty());
        let thought = aloud.or(reply.reasoning.as_deref()).unwrap_or_default();
        cx.emit(|| EventKind::Round {
            iteration,
            thought: thought.to_owned(),
            text: reply.text().to_owned(),
            tool_calls: calls.iter().map(|call| call.name.clone()).collect(),
            spend: cx.spend(),
            response_time_ms: reply.response_time_ms,
        });
        let step = fields.step.then_some(StopReason::Step);
        if calls.is_empty() {
            self.progress.borrow_mut().end_round(thought, &[], &[]);
            let objection = match intent {
                Intent::Stop => return Ok(Some((reply, StopReason::StopPattern))),
                Intent::Think => react::REMINDER,
                _ if step.is_none() && std::mem::take(&mut self.must_delegate) => instructions::MUST_DELEGATE,
                _ => return Ok(Some((reply, StopReason::Answered))),
            };
            self.conversation.send_back(objection);
            return Ok(step.map(|step| (reply, step)));
        }
        self.must_delegate = false;
        self.progress.borrow_mut().remember(reply.message.clone());
        let made = self.progress.borrow().calls();
        let round = Round {
            cx,
            iteration,
            policy: self.policy,
            tools: &self.tools,
            caller: Caller { model: Some(self.task.model), files: &self.conversation.files },
            finish_reason: reply.finish_reason,
            calls_left: fields.max_tool_calls.map_or(usize::MAX, |most| (most as usize).saturating_sub(made)),
            max_result_chars: fields.max_tool_result_chars as usize,
        };
        let mut results = match self.task.browser {
            Some(browser) => Box::pin(round.run_in_order(calls, browser)).await?,
            None => round.run(calls).await?,
        };
        results.iter_mut().for_each(|result| self.images.admit(cx, &mut result.message));
        self.progress.borrow_mut().end_round(thought, calls, &results);
        for result in results {
            self.conversation.files.extend(result.files);
            self.say(result.message);
        }
        self.prompt_thinking();
        self.policy.check_halt()?;
        Ok(step.map(|step| (reply, step)))
    }

    /// The one call past a limit, which must answer.
    async fn final_answer(&mut self, limit: StopReason) -> Res<ModelReply> {
        let (rounds, calls) = (self.progress.borrow().rounds(), self.progress.borrow().calls());
        self.cx.emit(|| EventKind::LimitReached { limit: limit.name(), iterations: rounds, tool_calls: calls });
        self.conversation.withdraw_tools();
        self.conversation.say(user(instructions::ANSWER_NOW));
        let (reply, _) = self.ask(&self.cx.child("answer", rounds + 1)).await?;
        if !reply.message.tool_calls.is_empty() {
            self.cx.warn("The model asked for tools after they were withdrawn. They were not run.");
        }
        Ok(reply)
    }

    /// The prompt is recorded without its `context` and its files, which served this turn alone.
    async fn record(&self, answer: Value, success: bool) -> Res<()> {
        let Task { name, model, prompt, .. } = self.task;
        let mut messages = self.progress.borrow().turn().to_vec();
        if let Some(asked) = messages.first_mut().filter(|_| !prompt.is_empty()) {
            asked.content = self.policy.pii.keep(prompt);
        }
        retrieval::record(self.cx, &self.task.fields, &Turn { messages, answer, success, name, model: Some(model) })
            .await
    }

    fn has_succeeded(&self, reply: &ModelReply, reason: StopReason) -> bool {
        let (is_whole, is_lenient) = (reply.flaw().is_none(), self.cx.program().edition.is_first());
        match (reason, self.task.browser) {
            (StopReason::Answered, Some(browser)) if !browser.has_opened_a_page() && !is_lenient => {
                self.cx.warn("The model answered without opening a page.");
                false
            }
            (StopReason::Answered, Some(_)) => is_whole,
            // In a browser, the stop pattern says that the model gave up.
            (StopReason::Answered | StopReason::StopPattern, None) => is_whole || is_lenient,
            _ => false,
        }
    }

    async fn finish(mut self, mut reply: ModelReply, reason: StopReason) -> Res<results::Agent> {
        let (cx, fields) = (self.cx, &self.task.fields);
        let mut value = None;
        if let Some(ty) = self.task.ty {
            if self.in_text {
                self.conversation.want(flow_reply::schema(ty, cx.program()));
            }
            // In text mode, a model that repairs its answer labels it again.
            let label = if self.in_text { react::ANSWER } else { "" };
            let read =
                |reader: &Reader, text: &str| reader.read(text.trim_start().strip_prefix(label).unwrap_or(text), ty);
            value = Some(self.conversation.read(cx, &mut reply, fields.repairs, read).await?);
        }
        if fields.mode == Mode::Subagents && self.progress.borrow().calls() == 0 && fields.history.is_none() {
            cx.warn("The model answered without delegating, although `mode` is \"subagents\".");
        }
        let success = self.has_succeeded(&reply, reason);
        if reason != StopReason::Step {
            // Calls that were not run stay out of the history, and with them the payload that repeats them.
            let payload = reply.message.payload.take().filter(|_| reply.message.tool_calls.is_empty());
            self.progress.borrow_mut().remember(Message { role: Role::Assistant, payload, ..user(reply.text()) });
            let answer = value.clone().unwrap_or_else(|| Value::string(reply.text()));
            Box::pin(self.record(answer, success)).await?;
        }
        cx.emit(|| EventKind::Reply { response: reply.text().to_owned(), stop_reason: reason.name() });
        let mut warnings = self.conversation.warnings(cx, &reply);
        warnings.extend(cx.take_warnings());
        let progress = self.progress.borrow();
        Ok(results::Agent {
            response: reply.text().into(),
            value: value.unwrap_or_default(),
            success,
            stop_reason: reason.name().into(),
            iterations: progress.rounds() as i64,
            tools_called: progress.tools_called.clone(),
            trajectory: progress.trajectory.clone(),
            history: progress.history(reason == StopReason::Step),
            passages: progress.passages(),
            violations: self.policy.violations.borrow().clone(),
            warnings: warnings.into_iter().map(Arc::from).collect(),
            turn_index: self.turn_index as i64,
            streamed: fields.stream,
            model: self.conversation.model_info(&reply),
            usage: usage(cx),
            cost_usd: cx.spend().cost_usd,
        })
    }
}
