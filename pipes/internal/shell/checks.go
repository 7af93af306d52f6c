package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A check is an instrumented statement.
type check struct {
	text string
	// midway is set if plain bash would carry on with the script after the statement fails.
	midway bool
	// readsStdin is set for a pipeline stage that may be reading the script's stdin. If the next stage exits early,
	// such a stage dies of a broken pipe and leaves the rest of stdin unread.
	readsStdin bool
}

// A statusUse is what a script does with a statement's exit status. It is passed to prelude.bash.
type statusUse string

const (
	unused   statusUse = "unused"   // Nothing, unless set -e is on.
	final    statusUse = "final"    // Nothing, and no statement follows it in its script or pipeline stage.
	branched statusUse = "branched" // It branches on true or false, as before &&, but does not handle failure.
	handled  statusUse = "handled"  // It handles failure, as before ||.
	// condition marks the condition of an if or while. checker.statement turns it into the constant branched for a
	// predicate (a command such as grep, whose status 1 means false), and otherwise into the constant handled.
	condition statusUse = "condition"
	ignored   statusUse = "ignored" // It allows everything inside the statement to fail: || true.
	// The last statement of a function has whatever statusUse its caller has. Only the running script knows that, so
	// these two are shell expressions.
	inherited           statusUse = `"$__sluice_use"`
	inheritedOrBranched statusUse = `"${__sluice_use/unused/branched}"`
)

func (u statusUse) handlesFailure() bool { return u == handled || u == condition || u == ignored }

func (u statusUse) branches() bool { return u != unused && u != final }

// The within method returns the statusUse of an inner statement that does not set the status of the outer one, whose
// statusUse is u. The inner statement keeps the statusUse passed in, unless the outer one ignores all failures.
func (u statusUse) within(own statusUse) statusUse {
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
	// exportsFunctions is set if the script passes its functions to another shell, which has not loaded prelude.bash.
	exportsFunctions bool
	// testsJobs is set if the script tests the status of wait, and so checks its background jobs itself.
	testsJobs bool
	// lastPipe is set if the last stage of a pipeline may run in the script's own shell.
	lastPipe bool
	// assertions are the tests whose false result is meant as a failure.
	assertions map[*syntax.Stmt]bool
	// substitutions is the number of substitutions that enclose the current statement.
	substitutions int
}

func addChecks(source *editor, file *syntax.File) *checker {
	c := &checker{editor: source, functions: map[string]bool{}, lastPipe: strings.Contains(source.text, "lastpipe")}
	c.checks, c.assertions = []check{}, findAssertions(file)
	for node := range syntax.Preorder(file) {
		if function, ok := node.(*syntax.FuncDecl); ok && function.Name != nil {
			c.functions[function.Name.Value] = true
		}
		c.exportsFunctions = c.exportsFunctions || isFunctionExport(node)
		c.testsJobs = c.testsJobs || testsWait(node)
	}
	c.list(file.Stmts, final)
	return c
}

// add registers a check, and returns the arguments ID USE KIND for __sluice_check.
func (c *checker) add(statement *syntax.Stmt, u statusUse, kind string) string {
	c.checks = append(c.checks, check{text: c.text[startOf(statement):endOf(statement)], midway: u != final})
	return fmt.Sprintf("%d %s %s", len(c.checks)-1, u, kind)
}

// kindOf says which non-zero statuses of a statement are not failures: none for "command", status 1 for "predicate",
// and all for "optional".
func kindOf(statement *syntax.Stmt, u statusUse) string {
	if failsHarmlessly(statement) {
		return "optional"
	}
	// A compound statement can end with status 1 for false only if something branches on it. Otherwise the checks
	// inside it have already turned that status into 0.
	if givesPredicate(statement) && (u.branches() || isLeaf(statement)) {
		return "predicate"
	}
	return "command"
}

// list instruments a sequence of statements. The last one sets the status of the list.
func (c *checker) list(statements []*syntax.Stmt, u statusUse) {
	for i, statement := range statements {
		switch {
		case statement.Background:
			c.background(statement, u)
		case i == len(statements)-1:
			c.statement(statement, u)
		case testsForEmpty(statement, statements[i+1]):
			c.statement(statement, u.within(ignored))
		case !readsStatus(statements[i+1]):
			c.statement(statement, u.within(unused))
		case onlyLogs(statements[i+1]):
			c.statement(statement, u.within(branched))
		default:
			c.statement(statement, u.within(handled))
		}
	}
}

// statement appends a check to a statement, unless the checks inside it already cover its failures.
func (c *checker) statement(statement *syntax.Stmt, u statusUse) {
	switch _, isList := statement.Cmd.(*syntax.BinaryCmd); {
	case u == condition && isList && !isPipeline(statement):
	case u == condition && isFalliblePredicate(statement):
		u = branched
	case u == condition, statement.Negated:
		u = u.within(handled)
	}
	program := programOf(statement)
	if program == "wait" && !c.testsJobs && !u.branches() { // Each job has its own check.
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
	if c.assertions[statement] && u != branched && u != inheritedOrBranched {
		kind = "command"
	}
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 && kind == "predicate" {
		kind = c.predicate(statement, call)
	}
	c.contents(statement, u)
	// Joining the check with || is cheaper, since it is skipped on success. But || disables set -e in any shell code
	// that the statement runs, so only a simple command that runs none gets it.
	operator := ";"
	if isLeaf(statement) && !c.runsShellCode(statement) {
		operator = " ||"
	}
	c.insert(endOf(statement), fmt.Sprintf("%s __sluice_check %s; }", operator, c.add(statement, u, kind)))
}

// predicate instruments the call of a predicate, and returns its kind.
func (c *checker) predicate(statement *syntax.Stmt, call *syntax.CallExpr) (kind string) {
	first, kind, prefix := call.Args[0], "predicate", ""
	if len(statement.Redirs) > 0 {
		kind, prefix = "redirected", "__sluice_run "
	}
	if first.Lit() == "exec" { // exec would leave no shell to check the status.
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

// contents instruments the statements and substitutions inside a statement.
func (c *checker) contents(statement *syntax.Stmt, u statusUse) {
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
			c.list(branch.Cond, u.within(condition))
			c.list(branch.Then, u)
		}
	case *syntax.WhileClause:
		c.list(command.Cond, u.within(condition))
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
		if !c.exportsFunctions && command.Body != nil {
			c.contents(command.Body, inherited)
		}
	case *syntax.ArithmCmd:
		c.arithmetic(command, u)
	case *syntax.CoprocClause:
		c.contents(command.Stmt, u.within(unused))
	default:
		c.substitutionsIn(command, u, nil)
	}
}

// inLoop returns the statusUse of a loop body's last statement, given that of the loop. A loop's status is that of its
// last iteration, so a test of it does not handle failures in earlier ones.
func inLoop(u statusUse) statusUse {
	switch u {
	case final:
		return unused
	case handled:
		return branched
	}
	return u
}

// arithmetic wraps the contents of ((…)) in $((…)), where an error aborts the shell instead of looking like false.
func (c *checker) arithmetic(command *syntax.ArithmCmd, u statusUse) {
	if u.handlesFailure() || command.X == nil {
		c.substitutionsIn(command, u, nil)
		return
	}
	c.insert(command.X.Pos().Offset(), " $(( ")
	c.substitutionsIn(command, u, nil)
	c.insert(command.Right.Offset(), " )) ")
}

func (c *checker) call(statement *syntax.Stmt, call *syntax.CallExpr, u statusUse) {
	c.hasHead = c.hasHead || c.substitutions == 0 && isHeadOfStdin(callWords(call)) && !redirects(statement, 0)
	if len(c.functions) > 0 && c.runsShellCode(statement) {
		c.insert(call.Pos().Offset(), callerSettings(u))
	}
	if grep := launchedGrep(call); grep != nil && !u.branches() { // xargs and find would treat "no match" as a failure.
		c.insert(grep.Pos().Offset(), `sh -c '"$0" "$@"; [ $? -le 1 ]' `)
	}
	c.substitutionsIn(call, u, assignedSubstitution(call))
}

// callerSettings returns the assignment that passes a call's statusUse to the function.
func callerSettings(u statusUse) string {
	switch u {
	case ignored:
		return "__sluice_ignored=1 "
	case final:
		u = unused
	}
	return "__sluice_use=" + string(u) + " "
}
