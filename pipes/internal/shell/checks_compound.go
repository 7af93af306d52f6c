package shell

import (
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// pipeline wraps each stage in an outer shell, which outlives the stage and so can tell whether its pipe broke.
func (c *checker) pipeline(stages []*syntax.Stmt, u statusUse) {
	for i, stage := range stages {
		place, own := "middle", final
		if u.handlesFailure() || u == inherited || u == inheritedOrBranched {
			own = u // With pipefail, a test of the pipeline covers every stage.
		}
		switch i {
		case 0:
			place = "first"
		case len(stages) - 1:
			place, own = "last", u
		}
		if place == "last" && c.lastPipe {
			c.statement(stage, u)
			return
		}
		end := c.add(stage, own, subshellKind(stage, own))
		added := &c.checks[len(c.checks)-1]
		added.midway = u != final
		added.readsStdin = c.substitutions == 0 && place != "last" && !redirects(stages[0], 0) && !redirects(stages[i+1], 0)
		c.insert(startOf(stage), fmt.Sprintf("{ __sluice_on_exit __sluice_end_stage %s %s && :; ( ", end, place))
		c.inSubshell(stage, own)
		c.insert(endOf(stage), " ); builtin exit; }") // In the background, only exit runs the trap.
	}
}

// inSubshell instruments a statement that runs alone in a subshell whose status is already checked.
func (c *checker) inSubshell(statement *syntax.Stmt, u statusUse) {
	if needsOwnCheck(statement) || statement.Negated {
		c.statement(statement, u)
	} else {
		c.contents(statement, u)
	}
}

// needsOwnCheck reports whether status 1 could mean either false or a failed redirection.
func needsOwnCheck(statement *syntax.Stmt) bool {
	return isLeaf(statement) && givesPredicate(statement) && len(statement.Redirs) > 0
}

func subshellKind(statement *syntax.Stmt, u statusUse) string {
	if statement.Negated {
		return "predicate"
	}
	return kindOf(statement, u) // A failed redirection is reported by the statement's own check.
}

// background wraps a background job in a subshell that waits for it and checks its status.
func (c *checker) background(job *syntax.Stmt, u statusUse) {
	if u == ignored || c.testsJobs {
		c.inSubshell(job, u.within(handled))
		return
	}
	c.insert(startOf(job)-negationOf(job), "{ __sluice_defer_kill && :; ")
	c.inSubshell(job, final)
	wait := c.add(job, final, subshellKind(job, final))
	c.checks[len(c.checks)-1].midway = true
	stages := stagesOf(job)
	if redirects(stages[len(stages)-1], 1) {
		wait += " detached"
	}
	c.insert(endOf(job), " & __sluice_wait "+wait+"; }")
}

// substitutionsIn instruments each $(…), <(…) and >(…) in part of a statement. Bash discards their statuses, except in
// an assignment such as x=$(cmd). The passedOn argument is that substitution, or nil.
func (c *checker) substitutionsIn(part syntax.Node, u statusUse, passedOn *syntax.CmdSubst) {
	syntax.Walk(part, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			if node == passedOn {
				c.substitution(node.Stmts, u, false)
			} else {
				c.substitution(node.Stmts, u.within(final), !node.TempFile && !node.ReplyVar)
			}
			return false
		case *syntax.ProcSubst:
			c.substitution(node.Stmts, u.within(final), true)
			return false
		}
		return true
	})
}

// substitution instruments the statements of one substitution. If watched is true, it also adds an exit trap that
// checks the substitution's own status.
func (c *checker) substitution(statements []*syntax.Stmt, u statusUse, watched bool) {
	if len(statements) == 0 || u == ignored {
		return
	}
	first, last := statements[0], statements[len(statements)-1]
	readsFile := len(statements) == 1 && first.Cmd == nil // $(<FILE), which bash only recognises in this exact form.
	if readsFile && !watched {
		return
	}
	registered := len(c.checks)
	if watched {
		c.insert(first.Pos().Offset(), fmt.Sprintf(" __sluice_on_exit __sluice_check %s && :; ", c.add(last, unused, "command")))
	} else {
		c.insert(first.Pos().Offset(), " ")
	}
	c.substitutions++
	switch {
	case readsFile:
		c.insert(first.Pos().Offset(), "cat ")
	case (len(statements) > 1 || !isLeaf(first)) && slices.ContainsFunc(statements, hasHereDocument):
		// Bash 5.2 loses the semicolon after a here-document in a substitution, so checks cannot be added here. Fall
		// back on set -e.
		c.insert(first.Pos().Offset(), "set -e; ")
	default:
		c.list(statements, u)
	}
	c.substitutions--
	for i := registered; i < len(c.checks) && watched; i++ {
		c.checks[i].midway = true
	}
}

func (c *checker) binary(statement *syntax.Stmt, command *syntax.BinaryCmd, u statusUse) {
	switch {
	case isPipeline(statement):
		c.pipeline(stagesOf(statement), u)
	case command.Op == syntax.OrStmt:
		c.orList(command, u)
	case u.handlesFailure():
		c.statement(command.X, u)
		c.statement(command.Y, u)
	default:
		c.andList(statement, command, u)
	}
}

// orList instruments X || Y.
func (c *checker) orList(command *syntax.BinaryCmd, u statusUse) {
	fallback := wordsOf(command.Y)
	if slices.Equal(fallback, []string{"true"}) || slices.Equal(fallback, []string{":"}) {
		c.statement(command.X, ignored)
		return
	}
	switch {
	case u == condition:
		c.statement(command.X, condition)
	case c.assertions[command.Y] && givesPredicate(command.X): // In `crash | grep x || [ $? = 1 ]`, only grep may give 1.
		c.statement(command.X, u.within(branched))
	default:
		c.statement(command.X, u.within(handled))
	}
	if slices.Equal(fallback, []string{"return"}) && givesPredicate(command.X) && !c.exportsFunctions {
		// In `X || return`, a false X becomes the function's status. Whether that is a failure depends on what the
		// caller does with the status.
		c.insert(startOf(command.Y), fmt.Sprintf("{ __sluice_check %s && :; ", c.add(command.X, inherited, "predicate")))
		c.insert(endOf(command.Y), "; }")
		return
	}
	c.statement(command.Y, u)
}

// andList instruments X && Y where nothing handles a failure. A failure of X fails the script, unless isGuard accepts
// X.
func (c *checker) andList(statement *syntax.Stmt, command *syntax.BinaryCmd, u statusUse) {
	before := branched
	if u == inherited || u == inheritedOrBranched {
		before = inheritedOrBranched
	}
	// If X is a predicate and is false, the list's status is reset to 0. The same goes if X is a guard (see isGuard)
	// and fails. But at the end of the script a guard's status is kept, since the failure could be a crash.
	kind, clearsStatus := "predicate", givesPredicate(command.X)
	if c.hasGuard(command.X) {
		kind, clearsStatus = "optional", u != final
	}
	clearsStatus = clearsStatus && u != branched && !c.assertions[command.Y] && !command.Y.Negated
	if clearsStatus {
		c.insert(startOf(statement), "{ ")
	}
	switch {
	case c.functions[programOf(command.X)]:
		c.contents(command.X, before)
	case isGuard(command.X):
		c.statement(command.X, handled)
	default:
		c.statement(command.X, before)
	}
	c.statement(command.Y, u)
	if clearsStatus {
		if u == unused { // Bash ignores set -e before &&, so the check must ignore it too.
			u = final
		}
		c.insert(endOf(statement), fmt.Sprintf("; __sluice_check %s && :; }", c.add(statement, u, kind)))
	}
}

func (c *checker) hasGuard(statement *syntax.Stmt) bool {
	if command, ok := statement.Cmd.(*syntax.BinaryCmd); ok && command.Op == syntax.AndStmt {
		return c.hasGuard(command.X) || c.hasGuard(command.Y)
	}
	return c.functions[programOf(statement)] || isGuard(statement)
}
