package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// predicates are the programs whose status 1 means false or no match. Their failures have status 2 or more.
var predicates = []string{
	"grep", "egrep", "fgrep", "ggrep", "zgrep", "zegrep", "zfgrep", "bzgrep", "bzegrep", "bzfgrep",
	"xzgrep", "xzegrep", "xzfgrep", "lzgrep", "zstdgrep", "rg", "pcregrep", "pcre2grep", "look",
	"diff", "cmp", "zdiff", "zcmp", "test", "[", "expr", "read", "shift", "getopts",
	"type", "which", "hash", "pgrep", "pkill", "kill",
}

// isPredicate reports whether the words of a simple command call a predicate.
func isPredicate(words []string) bool {
	looksUp := len(words) > 1 && words[0] == "command" && strings.EqualFold(words[1], "-v")
	checksJSON := programName(words) == "jq" && slices.Contains(words, "-e")
	return looksUp || checksJSON || slices.Contains(predicates, programName(words))
}

// givesPredicate reports whether a statement's status may come from a predicate.
func givesPredicate(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		return true
	case *syntax.CallExpr:
		if assigned := assignedSubstitution(command); assigned != nil {
			return endsInPredicate(assigned.Stmts)
		}
		return isPredicate(callWords(command))
	case *syntax.BinaryCmd:
		return givesPredicate(command.Y) || command.Op != syntax.OrStmt && givesPredicate(command.X)
	case *syntax.Block:
		return endsInPredicate(command.Stmts)
	case *syntax.Subshell:
		return endsInPredicate(command.Stmts)
	case *syntax.WhileClause:
		return endsInPredicate(command.Do)
	case *syntax.ForClause:
		return endsInPredicate(command.Do)
	case *syntax.IfClause:
		return endsInPredicate(command.Then) || command.Else != nil && givesPredicate(&syntax.Stmt{Cmd: command.Else})
	case *syntax.CaseClause:
		return slices.ContainsFunc(command.Items, func(item *syntax.CaseItem) bool { return endsInPredicate(item.Stmts) })
	}
	return false
}

func endsInPredicate(list []*syntax.Stmt) bool {
	return len(list) > 0 && (list[len(list)-1].Negated || givesPredicate(list[len(list)-1]))
}

// findAssertions returns the tests that are meant to fail the script when false: one that ends the script, and one that
// checks another command's status, as in `python3 map.py || [ $? = 3 ]`.
func findAssertions(file *syntax.File) map[*syntax.Stmt]bool {
	found := map[*syntax.Stmt]bool{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Stmt:
			found[node] = found[node] || isTest(node) && readsStatus(node)
		case *syntax.BinaryCmd:
			found[node.Y] = node.Op == syntax.OrStmt && isTest(node.Y) && (!givesPredicate(node.X) || readsStatus(node.Y))
		}
	}
	markFinalTests(found, file.Stmts)
	return found
}

// markFinalTests marks each test that can be the last thing that a list runs, in any branch. It leaves out loops, whose
// last pass is no different from the others.
func markFinalTests(found map[*syntax.Stmt]bool, list []*syntax.Stmt) {
	if len(list) == 0 {
		return
	}
	last := list[len(list)-1]
	if command, ok := last.Cmd.(*syntax.BinaryCmd); ok && !isPipeline(last) {
		last = command.Y
	}
	found[last] = isTest(last)
	if last.Negated || last.Background {
		return
	}
	switch command := last.Cmd.(type) {
	case *syntax.IfClause:
		for branch := command; branch != nil; branch = branch.Else {
			markFinalTests(found, branch.Then)
		}
	case *syntax.CaseClause:
		for _, item := range command.Items {
			if item.Op == syntax.Break {
				markFinalTests(found, item.Stmts)
			}
		}
	case *syntax.Block:
		markFinalTests(found, command.Stmts)
	case *syntax.Subshell:
		markFinalTests(found, command.Stmts)
	}
}

// isTest reports whether a statement has no effect but its status.
func isTest(statement *syntax.Stmt) bool {
	switch statement.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		return true
	}
	program := programOf(statement)
	return program == "test" || program == "[" || program == "cmp" && slices.Contains(wordsOf(statement), "-s")
}

// isGuard reports whether a statement before && only decides whether to go on. That is so for a flag such as `false` or
// `$verbose`, and for a program whose output is discarded, as in `gzip -t a.gz 2>/dev/null`.
func isGuard(statement *syntax.Stmt) bool {
	if givesPredicate(statement) && !statement.Negated {
		return false
	}
	if stages := stagesOf(statement); len(stages) > 1 && !statement.Negated {
		return isGuard(stages[len(stages)-1])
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

// isFalliblePredicate reports whether a condition is a predicate that can also fail, as `[ 1.5 -gt 1 ]` does, and whose
// errors the script has not silenced.
func isFalliblePredicate(statement *syntax.Stmt) bool {
	stages := stagesOf(statement)
	last := stages[len(stages)-1]
	return isLeaf(last) && givesPredicate(last) && programOf(last) != "read" && !isSilenced(statement)
}

// failsHarmlessly reports whether a statement is like `rm old 2>/dev/null`, which fails if there is nothing to do.
func failsHarmlessly(statement *syntax.Stmt) bool {
	return slices.Contains([]string{"ls", "mkdir", "rm", "rmdir", "unlink"}, programOf(statement)) && isSilenced(statement)
}

// testsForEmpty reports whether a silenced x=$(…) is followed by a statement that handles an empty x.
func testsForEmpty(statement, next *syntax.Stmt) bool {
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

// launchedGrep returns the grep word in `xargs grep` or `find -exec grep … +`, or nil.
func launchedGrep(call *syntax.CallExpr) *syntax.Word {
	words := callWords(call)
	at := slices.IndexFunc(words, func(word string) bool {
		return strings.HasSuffix(word, "grep") && slices.Contains(predicates, path.Base(word))
	})
	if at < 1 {
		return nil
	}
	// Only options and their values may come between xargs and its program.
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

// isLeaf reports whether a statement contains no others, except in substitutions.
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

// wordsOf returns the words of a simple command, and nil for any other statement.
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

// assignedSubstitution returns the $(…) that sets the status of a bare assignment, or nil.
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

// readsStatus reports whether a statement starts by reading $? or PIPESTATUS.
func readsStatus(statement *syntax.Stmt) bool {
	firstReads := func(list []*syntax.Stmt) bool { return len(list) > 0 && readsStatus(list[0]) }
	var first syntax.Node = statement
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		return readsStatus(command.X)
	case *syntax.IfClause:
		return firstReads(command.Cond)
	case *syntax.WhileClause:
		return firstReads(command.Cond)
	case *syntax.Block:
		return firstReads(command.Stmts)
	case *syntax.Subshell:
		return firstReads(command.Stmts)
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

// onlyLogs reports whether a statement is an echo or printf that is redirected to a log.
func onlyLogs(statement *syntax.Stmt) bool {
	program := programOf(statement)
	return (program == "echo" || program == "printf") && redirects(statement, 1)
}

// parameterOf returns the name in a $NAME expansion, or "" for any other node.
func parameterOf(node syntax.Node) string {
	if expansion, ok := node.(*syntax.ParamExp); ok && expansion.Param != nil {
		return expansion.Param.Value
	}
	return ""
}

// testsWait reports whether a node tests the status of wait.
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
	// wait with no argument always succeeds, and with several it returns only the last job's status.
	return slices.ContainsFunc(list, func(statement *syntax.Stmt) bool {
		return programOf(statement) == "wait" && len(wordsOf(statement)) == 2
	})
}

var functionsOption = regexp.MustCompile(`^-\w*f`)

// isFunctionExport reports whether a node is an `export -f`, a `declare -f` or the like.
func isFunctionExport(node syntax.Node) bool {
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
	operands := WithoutWrappers(words)[1:]
	return !slices.ContainsFunc(operands, func(word string) bool { return word != "" && !strings.ContainsAny(word[:1], "-0123456789") })
}
