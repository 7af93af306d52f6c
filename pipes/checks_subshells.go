package pipes

import (
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// pipeline puts each stage in a subshell that outlives it, and so can see whether it was cut off.
func (c *checker) pipeline(stages []*syntax.Stmt, u use) {
	for i, stage := range stages {
		place, own := "middle", dropped
		if u.handlesFailure() || u == ofCaller || u == ofCallerOrShown {
			own = u // With pipefail, a test sees every stage.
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
		added.midway = u != dropped
		added.feedsStdin = c.substitutions == 0 && place != "last" && !redirects(stages[0], 0) && !redirects(stages[i+1], 0)
		c.insert(startOf(stage), fmt.Sprintf("{ __sluice_on_exit __sluice_end_stage %s %s && :; ( ", end, place))
		c.inSubshell(stage, own)
		c.insert(endOf(stage), " ); builtin exit; }") // In the background, only exit runs the trap.
	}
}

// inSubshell takes a statement that has a subshell to itself, whose status is judged from outside.
func (c *checker) inSubshell(statement *syntax.Stmt, u use) {
	if needsOwnCheck(statement) || statement.Negated {
		c.statement(statement, u)
	} else {
		c.contents(statement, u)
	}
}

// needsOwnCheck reports whether status 1 may be either an answer or a redirection's failure.
func needsOwnCheck(statement *syntax.Stmt) bool {
	return isLeaf(statement) && asksQuestion(statement) && len(statement.Redirs) > 0
}

func subshellKind(statement *syntax.Stmt, u use) string {
	if statement.Negated {
		return "question"
	}
	return kindOf(statement, u) // A failed redirection has been reported by then.
}

// background puts a job behind a subshell that waits for it.
func (c *checker) background(job *syntax.Stmt, u use) {
	if u == ignored || c.testsJobs {
		c.inSubshell(job, u.within(tested))
		return
	}
	c.insert(startOf(job)-negationOf(job), "{ __sluice_hold_kill && :; ")
	c.inSubshell(job, dropped)
	wait := c.add(job, dropped, subshellKind(job, dropped))
	c.checks[len(c.checks)-1].midway = true
	stages := stagesOf(job)
	if redirects(stages[len(stages)-1], 1) {
		wait += " detached"
	}
	c.insert(endOf(job), " & __sluice_wait "+wait+"; }")
}

// substitutionsIn adds checks to each $(…), <(…) and >(…) in a part of a statement. Their statuses
// are lost, but for that of passedOn, which becomes the statement's.
func (c *checker) substitutionsIn(part syntax.Node, u use, passedOn *syntax.CmdSubst) {
	syntax.Walk(part, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			if node == passedOn {
				c.substitution(node.Stmts, u, false)
			} else {
				c.substitution(node.Stmts, u.within(dropped), !node.TempFile && !node.ReplyVar)
			}
			return false
		case *syntax.ProcSubst:
			c.substitution(node.Stmts, u.within(dropped), true)
			return false
		}
		return true
	})
}

// substitution takes the statements of one. If watched, it also reports an exit that they do not.
func (c *checker) substitution(statements []*syntax.Stmt, u use, watched bool) {
	if len(statements) == 0 || u == ignored {
		return
	}
	first, last := statements[0], statements[len(statements)-1]
	readsFile := len(statements) == 1 && first.Cmd == nil // $(<FILE), which works only as it stands.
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
		// Bash 5.2 loses the semicolon after a here-document in a substitution, so none can be added.
		c.insert(first.Pos().Offset(), "set -e; ")
	default:
		c.list(statements, u)
	}
	c.substitutions--
	for i := registered; i < len(c.checks) && watched; i++ {
		c.checks[i].midway = true
	}
}
