package pipes

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bash gives a script the status of its last command, and forgets the rest. Neither set -e nor an
// ERR trap sees a failure in a background job or before &&, and neither can tell grep's "no match"
// from a crash. So this file adds a call to prelude.bash to each statement whose status the script
// itself does not test:
//
//	zcat a.gz >t         { zcat a.gz >t || __sluice_check 0 unused command; }
//	grep -c x t          { grep -c x t || __sluice_check 1 dropped question; }
//
// The call reports a failure, from whatever subshell, and turns an answer into success.

// A check is a statement that reports on itself.
type check struct {
	text string
	// midway is set if the script would carry on after it.
	midway bool
	// feedsStdin is set for a stage that may leave the command's input unread when it is cut off.
	feedsStdin bool
}

// A use is what a script does with a statement's status. It is the word that prelude.bash gets.
type use string

const (
	unused  use = "unused"  // Nothing, unless set -e is on.
	dropped use = "dropped" // Nothing: the statement ends the script, or a stage that feeds another.
	shown   use = "shown"   // It sees an answer, as before &&, but does not handle a failure.
	tested  use = "tested"  // It handles a failure, as in an if or before ||.
	// asked is for the condition of an if or a while: shown if it is a question, and otherwise tested.
	asked   use = "asked"
	ignored use = "ignored" // It lets all that the statement holds fail: || true.
	// The last statement of a function has the use of each call.
	ofCaller        use = `"$__sluice_use"`
	ofCallerOrShown use = `"${__sluice_use/unused/shown}"`
)

func (u use) handlesFailure() bool { return u == tested || u == asked || u == ignored }

func (u use) seesAnswer() bool { return u != unused && u != dropped }

// within is the use of a statement that is part of one with this use, but does not give it its status.
func (u use) within(own use) use {
	if u == ignored {
		return ignored
	}
	return own
}

// A checker adds the checks to one script.
type checker struct {
	*editor
	checks  []check
	hasHead bool

	functions map[string]bool
	// opaqueFunctions is set if the script hands its functions to another shell, which lacks the prelude.
	opaqueFunctions bool
	// testsJobs is set if the script tests the status of wait, and so judges its background jobs itself.
	testsJobs bool
	// lastPipe is set if the last stage of a pipeline may run in the script's own shell.
	lastPipe bool
	// assertions are the tests whose "no" is meant as a failure.
	assertions map[*syntax.Stmt]bool
	// substitutions counts those around the statement in hand.
	substitutions int
}

func addChecks(source *editor, file *syntax.File) *checker {
	c := &checker{editor: source, functions: map[string]bool{}, lastPipe: strings.Contains(source.text, "lastpipe")}
	c.checks, c.assertions = []check{}, findAssertions(file)
	for node := range syntax.Preorder(file) {
		if function, ok := node.(*syntax.FuncDecl); ok && function.Name != nil {
			c.functions[function.Name.Value] = true
		}
		c.opaqueFunctions = c.opaqueFunctions || exportsFunctions(node)
		c.testsJobs = c.testsJobs || testsWait(node)
	}
	c.list(file.Stmts, dropped)
	return c
}

// add registers a check, and returns the arguments by which prelude.bash judges it.
func (c *checker) add(statement *syntax.Stmt, u use, kind string) string {
	c.checks = append(c.checks, check{text: c.text[startOf(statement):endOf(statement)], midway: u != dropped})
	return fmt.Sprintf("%d %s %s", len(c.checks)-1, u, kind)
}

// kindOf says which statuses of a statement are answers: none of a command's, 1 of a question's, and any of a probe's.
func kindOf(statement *syntax.Stmt, u use) string {
	if failsHarmlessly(statement) {
		return "probe"
	}
	// Where nothing sees an answer, the statements within a compound have turned theirs into 0.
	if asksQuestion(statement) && (u.seesAnswer() || isLeaf(statement)) {
		return "question"
	}
	return "command"
}

// list takes statements that run in turn. The last gives the list its status.
func (c *checker) list(statements []*syntax.Stmt, u use) {
	for i, statement := range statements {
		switch {
		case statement.Background:
			c.background(statement, u)
		case i == len(statements)-1:
			c.statement(statement, u)
		case checksForNothing(statement, statements[i+1]):
			c.statement(statement, u.within(ignored))
		case !readsStatus(statements[i+1]):
			c.statement(statement, u.within(unused))
		case onlyLogs(statements[i+1]):
			c.statement(statement, u.within(shown))
		default:
			c.statement(statement, u.within(tested))
		}
	}
}

// statement follows a statement with a check, if the statements within it do not cover its failures.
func (c *checker) statement(statement *syntax.Stmt, u use) {
	switch _, isList := statement.Cmd.(*syntax.BinaryCmd); {
	case u == asked && isList && !isPipeline(statement):
	case u == asked && canFailApartFromNo(statement):
		u = shown
	case u == asked, statement.Negated:
		u = u.within(tested)
	}
	program := programOf(statement)
	if program == "wait" && !c.testsJobs && !u.seesAnswer() { // The jobs have judged themselves.
		c.insert(startOf(statement), "{ ")
		c.contents(statement, u)
		c.insert(endOf(statement), " || :; }")
		return
	}
	_, isSubshell := statement.Cmd.(*syntax.Subshell)
	if u.handlesFailure() || !isLeaf(statement) && !isPipeline(statement) && !isSubshell && len(statement.Redirs) == 0 {
		c.contents(statement, u)
		return
	}
	c.insert(startOf(statement), "{ ")
	kind := kindOf(statement, u)
	if c.assertions[statement] && u != shown && u != ofCallerOrShown {
		kind = "command"
	}
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 && kind == "question" {
		kind = c.question(statement, call)
	}
	c.contents(statement, u)
	// || costs nothing on success, but would turn set -e off for any shell code that the statement runs.
	joint := ";"
	if isLeaf(statement) && !c.runsShellCode(statement) {
		joint = " ||"
	}
	c.insert(endOf(statement), fmt.Sprintf("%s __sluice_check %s; }", joint, c.add(statement, u, kind)))
}

// question prepares the call of a program whose status 1 is an answer, and returns its kind.
func (c *checker) question(statement *syntax.Stmt, call *syntax.CallExpr) (kind string) {
	first, kind, prefix := call.Args[0], "question", ""
	if len(statement.Redirs) > 0 {
		kind, prefix = "redirected", "__sluice_run "
	}
	if first.Lit() == "exec" { // It would leave no shell to judge the status.
		c.replace(first.Pos().Offset(), first.End().Offset(), prefix)
		c.insert(endOf(statement), " && builtin exit")
	} else {
		c.insert(first.Pos().Offset(), prefix)
	}
	return kind
}

func (c *checker) runsShellCode(statement *syntax.Stmt) bool {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return false
	}
	name, _ := literal(call.Args[0])
	return c.functions[name] || slices.Contains([]string{"", "source", ".", "eval"}, name)
}

// contents adds checks to what a statement holds.
func (c *checker) contents(statement *syntax.Stmt, u use) {
	for _, redirect := range statement.Redirs {
		c.substitutionsIn(redirect, u, nil)
	}
	switch command := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		c.call(statement, command, u)
	case *syntax.BinaryCmd:
		c.binary(statement, command, u)
	case *syntax.Block:
		c.list(command.Stmts, u)
	case *syntax.Subshell:
		c.list(command.Stmts, u)
	case *syntax.IfClause:
		for branch := command; branch != nil; branch = branch.Else {
			c.list(branch.Cond, u.within(asked))
			c.list(branch.Then, u)
		}
	case *syntax.WhileClause:
		c.list(command.Cond, u.within(asked))
		c.list(command.Do, inLoop(u))
	case *syntax.ForClause:
		c.substitutionsIn(command.Loop, u, nil)
		c.list(command.Do, inLoop(u))
	case *syntax.CaseClause:
		c.substitutionsIn(command.Word, u, nil)
		for _, item := range command.Items {
			c.list(item.Stmts, u)
		}
	case *syntax.TimeClause:
		if command.Stmt != nil {
			c.statement(command.Stmt, u)
		}
	case *syntax.FuncDecl:
		if !c.opaqueFunctions && command.Body != nil {
			c.contents(command.Body, ofCaller)
		}
	case *syntax.ArithmCmd:
		c.arithmetic(command, u)
	case *syntax.CoprocClause:
		c.contents(command.Stmt, u.within(unused))
	default:
		c.substitutionsIn(command, u, nil)
	}
}

// inLoop is the use of the end of a loop's body. A test of the loop sees only the last round's failure.
func inLoop(u use) use {
	switch u {
	case dropped:
		return unused
	case tested:
		return shown
	}
	return u
}

// arithmetic makes ((…)) an expansion, in which a mistake ends the shell instead of giving status 1.
func (c *checker) arithmetic(command *syntax.ArithmCmd, u use) {
	if u.handlesFailure() || command.X == nil {
		c.substitutionsIn(command, u, nil)
		return
	}
	c.insert(command.X.Pos().Offset(), " $(( ")
	c.substitutionsIn(command, u, nil)
	c.insert(command.Right.Offset(), " )) ")
}

func (c *checker) call(statement *syntax.Stmt, call *syntax.CallExpr, u use) {
	c.hasHead = c.hasHead || c.substitutions == 0 && isHeadOfStdin(callWords(call)) && !redirects(statement, 0)
	if len(c.functions) > 0 && c.runsShellCode(statement) {
		c.insert(call.Pos().Offset(), callerSettings(u))
	}
	if grep := launchedGrep(call); grep != nil && !u.seesAnswer() { // Its launcher would take "no match" for a failure.
		c.insert(grep.Pos().Offset(), `sh -c '"$0" "$@"; [ $? -le 1 ]' `)
	}
	c.substitutionsIn(call, u, assignedSubstitution(call))
}

// callerSettings are the assignments that tell a function what its caller does with its status.
func callerSettings(u use) string {
	switch u {
	case ignored:
		return "__sluice_ignored=1 "
	case dropped:
		u = unused
	}
	return "__sluice_use=" + string(u) + " "
}
