//! From a client's words to a reply: the checks, then queueing or locking and running.

use store::Conflict;

use crate::args::Args;
use crate::client::Replies;
use crate::command::flags::{
    ALLOW_BUSY, LOADING, NO_AUTH, NO_MULTI, PUSHES, SILENCES, UNQUEUED, WHILE_SUBSCRIBED, WRITE,
};
use crate::command::{Command, Registered};
use crate::context::Context;
use crate::error::Error;

impl Context {
    /// Runs one command of a client. After a conflict nothing has happened.
    #[inline(always)]
    pub(crate) fn dispatch(
        &mut self,
        called: Option<Registered>,
        args: Args,
    ) -> Result<(), Conflict> {
        let client = &self.client;
        let ordinary = client.authenticated
            && !self.restricted
            && !client.subscribed
            && client.transaction.is_none()
            && client.replies == Replies::On;
        match called {
            Some(called)
                if ordinary
                    && called.command.accepts(args.len())
                    && !called.command.has(SILENCES) =>
            {
                self.execute(called, args)
            }
            _ => self.dispatch_with_checks(called, args),
        }
    }

    #[inline(always)]
    fn execute(&mut self, called: Registered, args: Args) -> Result<(), Conflict> {
        self.client.peer.activity.last_command.set(u64::from(called.id) + 1);
        self.lock_for(called.command, args)?;
        if self.begin() {
            // A handler that is to start over may have expired keys on its way.
            self.call(called, args).inspect_err(|_| self.settle())?;
        } else {
            self.client.closing = true;
        }
        self.commit();
        Ok(())
    }

    #[inline(never)]
    fn dispatch_with_checks(
        &mut self,
        called: Option<Registered>,
        args: Args,
    ) -> Result<(), Conflict> {
        let mark = self.reply.mark();
        let mut pushes = false;
        match self.admit(called, args) {
            Ok(called) if self.client.transaction.is_some() && !called.command.has(UNQUEUED) => {
                self.enqueue(called, args);
            }
            Ok(called) => {
                self.execute(called, args)?;
                pushes = called.command.has(PUSHES);
            }
            Err(error) => self.reject(called, &error)?,
        }
        if self.client.replies != Replies::On && !pushes {
            self.reply.truncate(mark);
        }
        self.client.replies = match self.client.replies {
            Replies::SkipThisAndNext => Replies::SkipThis,
            Replies::SkipThis => Replies::On,
            other => other,
        };
        Ok(())
    }

    /// Whether the client may send this command now.
    fn admit(&mut self, called: Option<Registered>, args: Args) -> Result<Registered, Error> {
        let Some(called) = called else {
            self.refuse_http(args[0]);
            return Err(self.engine.commands.unknown(&args));
        };
        let command = called.command;
        if !command.accepts(args.len()) {
            return Err(Error::Arity(command.name));
        }
        if !self.is_authenticated() && !command.has(NO_AUTH) {
            return Err(Error::NoAuth);
        }
        if self.client.transaction.is_some() && command.has(NO_MULTI) {
            return Err(Error::message("Command not allowed inside a transaction"));
        }
        if self.restricted {
            self.check_restrictions(command)?;
        }
        if self.client.subscribed && !self.reply.is_resp3() && !command.has(WHILE_SUBSCRIBED) {
            return Err(Error::message(format!(
                "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET \
                 are allowed in this context",
                command.name
            )));
        }
        Ok(called)
    }

    fn check_restrictions(&self, command: &Command) -> Result<(), Error> {
        let restrictions = self.engine.restrictions();
        let queued = self.client.transaction.iter().filter(|_| command.name == "exec");
        let mut commands = queued.flat_map(|transaction| transaction.commands()).chain([command]);
        if restrictions.loading && commands.clone().any(|command| !command.has(LOADING)) {
            return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
        }
        if let Some(kind) = restrictions.busy.filter(|_| !command.has(ALLOW_BUSY)) {
            return Err(kind.busy());
        }
        // PING fails too, so that monitoring notices.
        match restrictions.write_error {
            Some(error) if commands.any(|it| it.has(WRITE) || it.name == "ping") => {
                Err(Error::coded(error))
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(crate) fn is_authenticated(&self) -> bool {
        self.client.authenticated || self.config.requirepass.is_empty()
    }

    /// A web page can make a browser send commands in the body of a request to a local port.
    fn refuse_http(&mut self, name: &[u8]) {
        if name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:") {
            let address = &self.client.peer.origin.address;
            tracing::info!("Closing client {address}: it sent an HTTP request");
            self.client.peer.kill();
        }
    }

    fn reject(&mut self, called: Option<Registered>, error: &Error) -> Result<(), Conflict> {
        if !self.spoil_transaction(called, error)? {
            self.reply_error(error);
        }
        if let Some(called) = called {
            self.counters().commands[usize::from(called.id)].rejected.add(1);
        }
        Ok(())
    }
}
