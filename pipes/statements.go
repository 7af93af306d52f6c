package pipes

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file answers questions about the statements of a parsed script.

// questions are the programs for which status 1 means "no" or "none", and a failure is 2 or more.
var questions = []string{
	"grep", "egrep", "fgrep", "ggrep", "zgrep", "zegrep", "zfgrep", "bzgrep", "bzegrep", "bzfgrep",
	"xzgrep", "xzegrep", "xzfgrep", "lzgrep", "zstdgrep", "rg", "pcregrep", "pcre2grep", "look",
	"diff", "cmp", "zdiff", "zcmp", "test", "[", "expr", "read", "shift", "getopts",
	"type", "which", "hash", "pgrep", "pkill", "kill",
}

// isQuestion takes the words of a simple command.
func isQuestion(words []string) bool {
	looksUp := len(words) > 1 && words[0] == "command" && strings.EqualFold(words[1], "-v")
	checksJSON := programName(words) == "jq" && slices.Contains(words, "-e")
	return looksUp || checksJSON || slices.Contains(questions, programName(words))
}

// asksQuestion reports whether a statement's status may be the answer to a question.
func asksQuestion(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		return true
	case *syntax.CallExpr:
		if assigned := assignedSubstitution(command); assigned != nil {
			return endsInQuestion(assigned.Stmts)
		}
		return isQuestion(callWords(command))
	case *syntax.BinaryCmd:
		return asksQuestion(command.Y) || command.Op != syntax.OrStmt && asksQuestion(command.X)
	case *syntax.Block:
		return endsInQuestion(command.Stmts)
	case *syntax.Subshell:
		return endsInQuestion(command.Stmts)
	case *syntax.WhileClause:
		return endsInQuestion(command.Do)
	case *syntax.ForClause:
		return endsInQuestion(command.Do)
	case *syntax.IfClause:
		return endsInQuestion(command.Then) || command.Else != nil && asksQuestion(&syntax.Stmt{Cmd: command.Else})
	case *syntax.CaseClause:
		return slices.ContainsFunc(command.Items, func(item *syntax.CaseItem) bool { return endsInQuestion(item.Stmts) })
	}
	return false
}

func endsInQuestion(list []*syntax.Stmt) bool {
	return len(list) > 0 && (list[len(list)-1].Negated || asksQuestion(list[len(list)-1]))
}

// findAssertions returns the tests that are there to fail: one that ends the script, and so gives
// it its status, and one that judges another command's, as in `python3 map.py || [ $? = 3 ]`.
func findAssertions(file *syntax.File) map[*syntax.Stmt]bool {
	found := map[*syntax.Stmt]bool{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Stmt:
			found[node] = found[node] || isTest(node) && readsStatus(node)
		case *syntax.BinaryCmd:
			found[node.Y] = node.Op == syntax.OrStmt && isTest(node.Y) && (!asksQuestion(node.X) || readsStatus(node.Y))
		}
	}
	if len(file.Stmts) > 0 {
		last := file.Stmts[len(file.Stmts)-1]
		if command, ok := last.Cmd.(*syntax.BinaryCmd); ok && !isPipeline(last) {
			last = command.Y
		}
		found[last] = isTest(last)
	}
	return found
}

// isTest reports whether a statement does nothing but give a status.
func isTest(statement *syntax.Stmt) bool {
	switch statement.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		return true
	}
	program := programOf(statement)
	return program == "test" || program == "[" || program == "cmp" && slices.Contains(wordsOf(statement), "-s")
}

// isProbe reports whether a statement before && is there for its status alone: it is a flag such as
// `false` or `$verbose`, or it silences a program and saves nothing, as `gzip -t a.gz 2>/dev/null` does.
func isProbe(statement *syntax.Stmt) bool {
	if asksQuestion(statement) && !statement.Negated {
		return false
	}
	if stages := stagesOf(statement); len(stages) > 1 && !statement.Negated {
		return isProbe(stages[len(stages)-1])
	}
	words := wordsOf(statement)
	if statement.Negated || len(words) == 1 && len(statement.Redirs) == 0 && (words[0] == "false" || words[0] == "") {
		return true
	}
	silenced := false
	for _, redirect := range statement.Redirs {
		if descriptorOf(redirect) == 0 || redirect.Op == syntax.DplOut {
			continue
		}
		if redirect.Word.Lit() != "/dev/null" {
			return false
		}
		silenced = true
	}
	return silenced
}

// isSilenced reports whether a statement, or one within it, sends its stderr to /dev/null.
func isSilenced(statement *syntax.Stmt) bool {
	for node := range syntax.Preorder(statement) {
		redirect, ok := node.(*syntax.Redirect)
		if ok && (descriptorOf(redirect) == 2 && (redirect.Word.Lit() == "/dev/null" || redirect.Op == syntax.DplOut) || redirect.Op == syntax.RdrAll) {
			return true
		}
	}
	return false
}

// canFailApartFromNo reports whether a condition is a question whose other statuses are mistakes, as
// that of `[ 1.5 -gt 1 ]` is, and which the script has not silenced.
func canFailApartFromNo(condition *syntax.Stmt) bool {
	stages := stagesOf(condition)
	last := stages[len(stages)-1]
	return isLeaf(last) && asksQuestion(last) && programOf(last) != "read" && !isSilenced(condition)
}

// failsHarmlessly reports whether a statement is one such as `rm old 2>/dev/null`: it is expected to
// fail if there is nothing to do, and then loses nothing.
func failsHarmlessly(statement *syntax.Stmt) bool {
	return slices.Contains([]string{"ls", "mkdir", "rm", "rmdir", "unlink"}, programOf(statement)) && isSilenced(statement)
}

// checksForNothing reports whether a silenced x=$(…) is followed by a look at whether x is empty.
func checksForNothing(statement, next *syntax.Stmt) bool {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || assignedSubstitution(call) == nil || len(call.Assigns) != 1 || !isSilenced(statement) {
		return false
	}
	scan := variableScan{set: map[string]bool{}, optional: map[syntax.Node]bool{}}
	for node := range syntax.Preorder(next) {
		scan.noteSettings(node)
		if parameterOf(node) == call.Assigns[0].Name.Value {
			return scan.optional[node] || hasDefault(node.(*syntax.ParamExp))
		}
	}
	return false
}

// launchedGrep returns the word grep in `xargs grep` or `find -exec grep … +`, or nil.
func launchedGrep(call *syntax.CallExpr) *syntax.Word {
	words := callWords(call)
	at := slices.IndexFunc(words, func(word string) bool {
		return strings.HasSuffix(word, "grep") && slices.Contains(questions, path.Base(word))
	})
	if at < 1 {
		return nil
	}
	// Between xargs and its program stand only options and their values.
	isOption := func(i int) bool {
		return strings.HasPrefix(words[i], "-") || slices.Contains([]string{"-I", "-L", "-P", "-a", "-d", "-n"}, words[i-1])
	}
	byXargs := path.Base(words[0]) == "xargs"
	for i := 1; i < at; i++ {
		byXargs = byXargs && isOption(i)
	}
	if byXargs || path.Base(words[0]) == "find" && words[at-1] == "-exec" && slices.Contains(words, "+") && !slices.Contains(words, ";") {
		return call.Args[at]
	}
	return nil
}

// isLeaf reports whether a statement holds no others, substitutions aside.
func isLeaf(statement *syntax.Stmt) bool {
	switch statement.Cmd.(type) {
	case nil, *syntax.CallExpr, *syntax.DeclClause, *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		return true
	}
	return false
}

func isPipeline(statement *syntax.Stmt) bool {
	command, ok := statement.Cmd.(*syntax.BinaryCmd)
	return ok && (command.Op == syntax.Pipe || command.Op == syntax.PipeAll)
}

func stagesOf(statement *syntax.Stmt) []*syntax.Stmt {
	if !isPipeline(statement) {
		return []*syntax.Stmt{statement}
	}
	command := statement.Cmd.(*syntax.BinaryCmd)
	return append(stagesOf(command.X), stagesOf(command.Y)...)
}

// startOf is the offset of a statement's first word, after any !.
func startOf(statement *syntax.Stmt) uint {
	if command, ok := statement.Cmd.(*syntax.BinaryCmd); ok {
		if isPipeline(statement) {
			return startOf(command.X)
		}
		return startOf(command.X) - negationOf(command.X)
	}
	start := ^uint(0)
	if statement.Cmd != nil {
		start = statement.Cmd.Pos().Offset()
	}
	for _, redirect := range statement.Redirs {
		start = min(start, redirect.Pos().Offset())
	}
	return start
}

// negationOf is the length of the ! and the spaces before a statement's first word.
func negationOf(statement *syntax.Stmt) uint {
	if !statement.Negated {
		return 0
	}
	return startOf(statement) - statement.Pos().Offset()
}

// endOf is the offset past a statement's last word: before any semicolon or here-document's body.
func endOf(statement *syntax.Stmt) (end uint) {
	switch command := statement.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		end = endOf(command.Y)
	case *syntax.FuncDecl:
		end = endOf(command.Body)
	case *syntax.CoprocClause:
		end = endOf(command.Stmt)
	case *syntax.TimeClause:
		end = command.End().Offset()
		if command.Stmt != nil {
			end = endOf(command.Stmt)
		}
	default:
		end = command.End().Offset()
	}
	for _, redirect := range statement.Redirs {
		end = max(end, redirect.Word.End().Offset())
	}
	return end
}

// wordsOf returns those of a simple command, and nil for any other statement.
func wordsOf(statement *syntax.Stmt) []string {
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		return callWords(call)
	}
	return nil
}

func programOf(statement *syntax.Stmt) string { return programName(wordsOf(statement)) }

// redirects reports whether a statement redirects its stdin (0) or its stdout (1).
func redirects(statement *syntax.Stmt, descriptor int) bool {
	return slices.ContainsFunc(statement.Redirs, func(redirect *syntax.Redirect) bool { return descriptorOf(redirect) == descriptor })
}

// descriptorOf is 0 for stdin, 1 for stdout and 2 for any other.
func descriptorOf(redirect *syntax.Redirect) int {
	switch {
	case redirect.N == nil && strings.HasPrefix(redirect.Op.String(), "<"), redirect.N != nil && redirect.N.Value == "0":
		return 0
	case redirect.N == nil || redirect.N.Value == "1":
		return 1
	}
	return 2
}

func hasHereDocument(statement *syntax.Stmt) bool {
	for node := range syntax.Preorder(statement) {
		if redirect, ok := node.(*syntax.Redirect); ok && (redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc) {
			return true
		}
	}
	return false
}

// assignedSubstitution returns the $(…) whose status a bare assignment has, or nil.
func assignedSubstitution(call *syntax.CallExpr) (last *syntax.CmdSubst) {
	if len(call.Args) > 0 {
		return nil
	}
	syntax.Walk(call, func(node syntax.Node) bool {
		found, ok := node.(*syntax.CmdSubst)
		if ok {
			last = found
		}
		return !ok
	})
	return last
}

// readsStatus reports whether a statement begins by looking at the status of the one before.
func readsStatus(statement *syntax.Stmt) bool {
	startsSo := func(list []*syntax.Stmt) bool { return len(list) > 0 && readsStatus(list[0]) }
	var first syntax.Node = statement
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		return readsStatus(command.X)
	case *syntax.IfClause:
		return startsSo(command.Cond)
	case *syntax.WhileClause:
		return startsSo(command.Cond)
	case *syntax.Block:
		return startsSo(command.Stmts)
	case *syntax.Subshell:
		return startsSo(command.Stmts)
	case *syntax.CaseClause:
		first = command.Word
	case *syntax.ForClause:
		first = command.Loop
	case *syntax.FuncDecl:
		return false
	}
	for node := range syntax.Preorder(first) {
		if name := parameterOf(node); name == "?" || name == "PIPESTATUS" {
			return true
		}
	}
	return false
}

// onlyLogs reports whether a statement does no more with a status than write it to a log.
func onlyLogs(statement *syntax.Stmt) bool {
	program := programOf(statement)
	return (program == "echo" || program == "printf") && redirects(statement, 1)
}

// parameterOf is the name that a node expands, or "" if it is no $NAME.
func parameterOf(node syntax.Node) string {
	if expansion, ok := node.(*syntax.ParamExp); ok && expansion.Param != nil {
		return expansion.Param.Value
	}
	return ""
}

// testsWait reports whether a node has a wait whose status it tests.
func testsWait(node syntax.Node) bool {
	var list []*syntax.Stmt
	switch node := node.(type) {
	case *syntax.IfClause:
		list = node.Cond
	case *syntax.BinaryCmd:
		if fallback := programOf(node.Y); node.Op == syntax.OrStmt && fallback != "true" && fallback != ":" {
			list = []*syntax.Stmt{node.X}
		}
	}
	// A wait for no job in particular always succeeds, and one for several gives only the last's status.
	return slices.ContainsFunc(list, func(statement *syntax.Stmt) bool {
		return programOf(statement) == "wait" && len(wordsOf(statement)) == 2
	})
}

var functionsOption = regexp.MustCompile(`^-\w*f`)

// exportsFunctions reports whether a node is an `export -f`, a `declare -f` or the like.
func exportsFunctions(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.DeclClause:
		return slices.ContainsFunc(node.Args, func(argument *syntax.Assign) bool {
			return argument.Name == nil && argument.Value != nil && functionsOption.MatchString(argument.Value.Lit())
		})
	case *syntax.CallExpr:
		words := callWords(node)
		return len(words) > 1 && words[0] == "set" && (slices.Contains(words, "allexport") || strings.HasPrefix(words[1], "-") && strings.Contains(words[1], "a"))
	}
	return false
}

// isHeadOfStdin reports whether a simple command is a head that names no file.
func isHeadOfStdin(words []string) bool {
	if programName(words) != "head" && programName(words) != "ghead" {
		return false
	}
	operands := withoutLaunchers(words)[1:]
	return !slices.ContainsFunc(operands, func(word string) bool { return word != "" && !strings.ContainsAny(word[:1], "-0123456789") })
}
