package pipes

import (
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

func (c *checker) binary(statement *syntax.Stmt, command *syntax.BinaryCmd, u use) {
	switch {
	case isPipeline(statement):
		c.pipeline(stagesOf(statement), u)
	case command.Op == syntax.OrStmt:
		c.either(command, u)
	case u.handlesFailure():
		c.statement(command.X, u)
		c.statement(command.Y, u)
	default:
		c.both(statement, command, u)
	}
}

// either takes X || Y.
func (c *checker) either(command *syntax.BinaryCmd, u use) {
	fallback := wordsOf(command.Y)
	if slices.Equal(fallback, []string{"true"}) || slices.Equal(fallback, []string{":"}) {
		c.statement(command.X, ignored)
		return
	}
	switch {
	case u == asked:
		c.statement(command.X, asked)
	case c.assertions[command.Y] && asksQuestion(command.X): // `crash | grep x || [ $? = 1 ]` lets only the answer pass.
		c.statement(command.X, u.within(shown))
	default:
		c.statement(command.X, u.within(tested))
	}
	if slices.Equal(fallback, []string{"return"}) && asksQuestion(command.X) && !c.opaqueFunctions {
		// The function's status is the answer.
		c.insert(startOf(command.Y), fmt.Sprintf("{ __sluice_check %s && :; ", c.add(command.X, ofCaller, "question")))
		c.insert(endOf(command.Y), "; }")
		return
	}
	c.statement(command.Y, u)
}

// both takes X && Y, where nothing handles a failure. X's failure counts, unless X is a probe.
func (c *checker) both(statement *syntax.Stmt, command *syntax.BinaryCmd, u use) {
	before := shown
	if u == ofCaller || u == ofCallerOrShown {
		before = ofCallerOrShown
	}
	// An answer is turned into 0. So is a probe's status, unless it ends the script: it may be a crash.
	kind, settles := "question", asksQuestion(command.X)
	if c.hasProbe(command.X) {
		kind, settles = "probe", u != dropped
	}
	settles = settles && u != shown && !c.assertions[command.Y] && !command.Y.Negated
	if settles {
		c.insert(startOf(statement), "{ ")
	}
	switch {
	case c.functions[programOf(command.X)]:
		c.contents(command.X, before)
	case isProbe(command.X):
		c.statement(command.X, tested)
	default:
		c.statement(command.X, before)
	}
	c.statement(command.Y, u)
	if settles {
		if u == unused { // As set -e lets it pass.
			u = dropped
		}
		c.insert(endOf(statement), fmt.Sprintf("; __sluice_check %s && :; }", c.add(statement, u, kind)))
	}
}

func (c *checker) hasProbe(statement *syntax.Stmt) bool {
	if command, ok := statement.Cmd.(*syntax.BinaryCmd); ok && command.Op == syntax.AndStmt {
		return c.hasProbe(command.X) || c.hasProbe(command.Y)
	}
	return c.functions[programOf(statement)] || isProbe(statement)
}
