//! Moves bytes between one socket and its session.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use engine::{Claim, Conflict, Seen, Session, Stat, Step};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::{Sleep, sleep};

use super::backlog::Backlog;
use super::input::Input;
use super::worker::Desk;
use crate::cluster::Cluster;
use crate::persistence::Persistence;
use crate::replication;

/// With this much output unsent, a client's commands wait until it reads. Its input is still
/// read, as many clients send a whole pipeline before they read any of it.
const PAUSE_AT: usize = 16 * 1024 * 1024;
/// Replies up to this size wait until the worker's other ready connections have had their turns.
/// Writes that come in a burst wake a client's threads less often. More is best sent while cached.
const DEFERRED_UP_TO: usize = 4096;

/// What a connection awaits between turns.
enum Pause {
    Yield,
    Resolve(Conflict),
    /// The log, before the replies may leave.
    Commit,
    /// The lease and the in-sync replicas, likewise.
    Confirm,
    Close,
}

pub struct Connection<S> {
    socket: S,
    session: Session,
    desk: Arc<Desk>,
    input: Input,
    backlog: Backlog,
    /// When a blocked command gives up.
    timeout: Option<Pin<Box<Sleep>>>,
    /// What the session last asked for.
    step: Step,
    /// The session has work that needs no more input.
    runnable: bool,
    /// It has just run all the commands that it had.
    may_defer: bool,
    /// The worker's courier sends its pushes until its next turn.
    has_courier: bool,
    input_ended: bool,
    /// The client is gone. What it sent is still run, as Redis would have run it.
    output_failed: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    pub fn new(socket: S, session: Session, desk: Arc<Desk>) -> Self {
        Self {
            socket,
            session,
            desk,
            input: Input::default(),
            backlog: Backlog::default(),
            timeout: None,
            step: Step::Read,
            runnable: false,
            may_defer: false,
            has_courier: false,
            input_ended: false,
            output_failed: false,
        }
    }

    pub async fn serve(mut self) {
        loop {
            match poll_fn(|context| self.poll_with_buffers(context)).await {
                Pause::Yield => tokio::task::yield_now().await,
                Pause::Resolve(conflict) => self.session.resolve(conflict).await,
                Pause::Commit => self.commit().await,
                // Boxed, or every connection would have room for it.
                Pause::Confirm => Box::pin(self.confirm()).await,
                Pause::Close => break,
            }
        }
        self.session.let_go();
        poll_fn(|context| {
            self.send_backlog(context);
            let is_sent = self.backlog.is_empty() && self.flush(context).is_ready();
            let done = is_sent || self.session.peer().is_killed();
            if done { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        if self.session.peer().link().is_some() {
            let (engine, peer) = (self.session.engine(), self.session.peer());
            let input = std::mem::take(&mut self.input).pending().to_vec();
            // Boxed, or every connection would have room for it.
            Box::pin(replication::serve(&mut self.socket, engine, peer, input)).await;
        }
        self.session.close().await;
    }

    async fn commit(&mut self) {
        let Seen { sequence, wrote } = std::mem::take(self.session.seen());
        let engine = self.session.engine();
        let committed = Persistence::of(engine).aof.commit(sequence).await;
        if let (Err(error), true) = (committed, wrote) {
            self.session.reply().replace_each_with_error(&error);
        }
    }

    /// Replies that cannot be confirmed are not sent. An error would say that nothing was done.
    async fn confirm(&mut self) {
        let (claim, engine) = (std::mem::take(self.session.claim()), self.session.engine());
        if !Cluster::of(engine).gate.pass(claim, engine.config().cluster_node_timeout).await {
            self.session.reply().clear();
            self.session.peer().kill();
        }
    }

    #[inline]
    fn must_confirm(&mut self) -> bool {
        let claim = *self.session.claim();
        let waits = claim.tenure != 0
            && !self.session.reply().is_empty()
            && Cluster::of(self.session.engine()).gate.verdict(claim) != Some(true);
        if !waits {
            *self.session.claim() = Claim::default();
        }
        waits
    }

    /// Whether the replies so far depend on a part of the log that is not durable yet.
    #[inline]
    fn must_commit(&mut self) -> bool {
        let sequence = self.session.seen().sequence;
        let waits = sequence > 0 && sequence > Persistence::of(self.session.engine()).aof.passed();
        if !waits {
            *self.session.seen() = Seen::default();
        }
        waits
    }

    /// An idle connection holds no buffers: it borrows the worker's for each turn.
    fn poll_with_buffers(&mut self, context: &mut Context) -> Poll<Pause> {
        self.session.prefetch();
        self.session.peer().wake_on_signal(context.waker());
        if std::mem::take(&mut self.has_courier) {
            self.backlog.push(self.session.peer().recall_mail().into());
        }
        self.desk.spares.lend(self.input.buffer(), self.session.reply().buffer());
        let step = self.poll_step(context);
        self.desk.spares.take_back(self.input.buffer(), self.session.reply().buffer());
        if self.session.is_subscribed() && step.is_pending() && self.can_use_courier() {
            self.session.peer().leave_mail_to(&self.desk.round);
            self.has_courier = true;
        }
        step
    }

    /// Whether a push would go straight to the socket, as it is and with nothing before it.
    fn can_use_courier(&mut self) -> bool {
        self.step == Step::Read
            && !(self.runnable || self.output_failed || self.session.peer().origin.is_tls)
            && self.backlog.is_empty()
            && self.session.reply().is_empty()
    }

    /// Serves until there is something to await.
    #[inline(always)]
    fn poll_step(&mut self, context: &mut Context) -> Poll<Pause> {
        let mut filled = false;
        loop {
            self.send_backlog(context);
            _ = self.flush(context);
            if self.session.peer().is_killed() {
                return Poll::Ready(Pause::Close);
            }
            // After a conflict the session may hold stripes, and so goes straight on.
            if !matches!(self.step, Step::Resolve(_)) {
                if self.defers_replies() {
                    // Unlike `yield_now`, this does not wait for the next look at the sockets.
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                if self.must_commit() {
                    return Poll::Ready(Pause::Commit);
                }
                if self.must_confirm() {
                    return Poll::Ready(Pause::Confirm);
                }
                if !self.session.reply().is_empty() {
                    self.send_replies(context);
                }
                if let step @ (Step::Yield | Step::Close) = self.step {
                    self.step = Step::Read;
                    return Poll::Ready(if step == Step::Close {
                        Pause::Close
                    } else {
                        Pause::Yield
                    });
                }
                self.runnable |= self.session.peer().is_signalled() || self.has_timed_out(context);
                if !self.runnable || self.is_paused() {
                    if self.input_ended {
                        let is_done = !self.runnable && !matches!(self.step, Step::Wait(_));
                        return if is_done { Poll::Ready(Pause::Close) } else { Poll::Pending };
                    }
                    // A client that fills every read would keep the worker for itself.
                    if filled {
                        return Poll::Ready(Pause::Yield);
                    }
                    filled = ready!(self.poll_read(context));
                    continue;
                }
            }
            if let Step::Resolve(conflict) = self.run() {
                return Poll::Ready(Pause::Resolve(conflict));
            }
        }
    }

    #[inline]
    fn defers_replies(&mut self) -> bool {
        std::mem::take(&mut self.may_defer)
            && (1..=DEFERRED_UP_TO).contains(&self.session.reply().len())
    }

    /// A client whose class has a hard limit runs into that instead, as it does in Redis.
    #[inline]
    fn is_paused(&self) -> bool {
        self.backlog.len() >= PAUSE_AT && self.session.output_limit().hard == 0
    }

    #[inline]
    fn has_timed_out(&mut self, context: &mut Context) -> bool {
        self.timeout.as_mut().is_some_and(|timeout| timeout.as_mut().poll(context).is_ready())
    }

    /// Reads once, and says whether that filled the buffer.
    #[inline(always)]
    fn poll_read(&mut self, context: &mut Context) -> Poll<bool> {
        let size = {
            let mut room = self.input.room(&self.session);
            ready!(pin!(self.socket.read_buf(&mut room)).poll(context)).unwrap_or(0)
        };
        self.input_ended = size == 0;
        self.runnable |= size > 0;
        if self.input_ended && matches!(self.step, Step::Blocked(_)) {
            self.session.peer().kill();
        }
        self.session.counters().add(Stat::Reads, 1);
        self.session.counters().add(Stat::BytesRead, size);
        self.session.peer().activity.bytes_read.add(size as u64);
        self.session.note_input(self.input.pending().len());
        Poll::Ready(self.input.is_full())
    }

    #[inline(always)]
    fn run(&mut self) -> Step {
        let (used, step) = self.input.run(&mut self.session);
        self.session.note_input(self.input.pending().len());
        self.runnable = matches!(step, Step::Yield | Step::Resolve(_));
        (self.step, self.may_defer) = (step, used > 0 && step == Step::Read);
        self.timeout = match step {
            Step::Blocked(time) | Step::Wait(time) => time.map(|time| Box::pin(sleep(time))),
            _ => None,
        };
        step
    }

    #[inline(always)]
    fn send_replies(&mut self, context: &mut Context) {
        let (mut sent, written) = (0, self.session.peer().activity.bytes_written.get());
        // Counted ahead, as a client that has its reply may ask another worker before we go on.
        let hoped = written + self.session.reply().len() as u64;
        self.session.peer().activity.bytes_written.set(hoped);
        if let Some(bytes) = self.session.reply().contiguous().filter(|_| self.backlog.is_empty())
            && let Poll::Ready(result) = Pin::new(&mut self.socket).poll_write(context, bytes)
        {
            sent = self.count_write(result);
        }
        self.session.peer().activity.bytes_written.set(written + sent as u64);
        let reply = self.session.reply();
        if sent == reply.len() || self.output_failed {
            reply.clear();
        } else {
            self.backlog.take(reply, sent);
            self.send_backlog(context);
        }
    }

    #[inline]
    fn send_backlog(&mut self, context: &mut Context) {
        if self.backlog.is_empty() {
            return;
        }
        while !self.backlog.is_empty()
            && let Poll::Ready(result) =
                self.backlog.poll_write(Pin::new(&mut self.socket), context)
        {
            let sent = self.count_write(result);
            self.session.peer().activity.bytes_written.add(sent as u64);
        }
        self.session.note_backlog(self.backlog.len());
    }

    /// TLS keeps what the socket did not take of a write. For other sockets this compiles to nothing.
    #[inline(always)]
    fn flush(&mut self, context: &mut Context) -> Poll<()> {
        Pin::new(&mut self.socket).poll_flush(context).map(drop)
    }

    #[inline]
    fn count_write(&mut self, result: std::io::Result<usize>) -> usize {
        let sent = result.unwrap_or(0);
        if sent == 0 {
            (self.output_failed, self.backlog) = (true, Backlog::default());
        }
        self.session.counters().add(Stat::Writes, 1);
        self.session.counters().add(Stat::BytesWritten, sent);
        sent
    }
}
