package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A variable that is missing from the environment expands to nothing, and `grep -F "$DAY"` then matches every line. set
// -u would catch that, but would also stop correct scripts, such as a reducer that compares its first key with an unset
// $previous. So only variables that the script never assigns are guarded: $DAY becomes ${DAY?…}.

// bashVariables are the variables that bash sets itself, other than those that start with BASH.
var bashVariables = strings.Fields(`_ COPROC COPROC_PID DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS HOSTNAME HOSTTYPE IFS LINENO
	MACHTYPE MAPFILE OLDPWD OPTARG OPTERR OPTIND OSTYPE PATH PIPESTATUS PPID PWD RANDOM REPLY SECONDS SHELL SHELLOPTS SHLVL SRANDOM UID`)

// A reference is an expansion, with no default, of a variable that the script never assigns.
type reference struct {
	name       string
	start, end uint
	// plain is set if the expansion is just the value, unlike ${DAY:0:4}.
	plain bool
}

func guardVariables(source *editor, file *syntax.File, env []string, skipFunctions bool) {
	for _, e := range references(file, skipFunctions) {
		switch {
		case slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, e.name+"=") }):
		case e.plain:
			source.replace(e.start, e.end, fmt.Sprintf("${%s?$(__sluice_unset %[1]s)}", e.name))
		default:
			source.insert(e.start, fmt.Sprintf("${__sluice_if_set[0${%s+1}]?$(__sluice_unset %[1]s)}", e.name))
		}
	}
}

// Variables returns the variables that a script needs from its environment: those it expands but never assigns.
func Variables(script string) (names []string) {
	file, err := parseScript(script)
	if err != nil {
		return nil
	}
	for _, e := range references(file, false) {
		if syntax.ValidName(e.name) && !slices.Contains(names, e.name) {
			names = append(names, e.name)
		}
	}
	return names
}

// A variableScan finds which variables a script sets, and which it expands.
type variableScan struct {
	set map[string]bool
	// optional holds the expansions that allow for an unset variable, such as the one in [ -z "$X" ].
	optional map[syntax.Node]bool
	found    []reference
}

func references(file *syntax.File, skipFunctions bool) []reference {
	scan := variableScan{set: map[string]bool{}, optional: map[syntax.Node]bool{}}
	var functions []*syntax.FuncDecl
	for node := range syntax.Preorder(file) {
		scan.noteSettings(node)
		scan.noteExpansions(node)
		if function, ok := node.(*syntax.FuncDecl); ok {
			functions = append(functions, function)
		}
	}
	return slices.DeleteFunc(scan.found, func(e reference) bool {
		inFunction := slices.ContainsFunc(functions, func(f *syntax.FuncDecl) bool { return f.Pos().Offset() <= e.start && e.start < f.End().Offset() })
		// Outside a function, $1 is usually meant for awk, and is in double quotes by mistake.
		isArgument := strings.Trim(e.name, "0123456789") == "" && e.name != "0"
		switch {
		case inFunction && (isArgument || skipFunctions):
			return true
		case isArgument:
			return false
		}
		return !syntax.ValidName(e.name) || scan.set[e.name] || strings.HasPrefix(e.name, "BASH") || slices.Contains(bashVariables, e.name)
	})
}

func (s *variableScan) noteSettings(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.CallExpr:
		for _, assignment := range node.Assigns {
			s.noteAssignment(assignment, len(node.Args) == 0)
		}
		s.noteArguments(node)
	case *syntax.DeclClause:
		for _, assignment := range node.Args {
			s.noteAssignment(assignment, !assignment.Naked || node.Variant.Value != "export")
		}
	case *syntax.WordIter:
		s.set[node.Name.Value] = true
	case *syntax.Redirect:
		if node.N != nil { // {NAME}>FILE
			s.set[strings.Trim(node.N.Value, "{}")] = true
		}
	case *syntax.CoprocClause:
		if node.Name != nil {
			s.set[node.Name.Lit()], s.set[node.Name.Lit()+"_PID"] = true, true
		}
	case *syntax.BinaryArithm:
		if operator := node.Op.String(); strings.HasSuffix(operator, "=") && !slices.Contains([]string{"==", "!=", "<=", ">="}, operator) {
			s.set[arithmeticName(node.X)] = true
		}
	case *syntax.UnaryArithm:
		if node.Op == syntax.Inc || node.Op == syntax.Dec {
			s.set[arithmeticName(node.X)] = true
		}
	case *syntax.ParamExp:
		if node.Exp != nil && (node.Exp.Op == syntax.AssignUnset || node.Exp.Op == syntax.AssignUnsetOrNull) {
			s.set[parameterOf(node)] = true
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsEmpStr || node.Op == syntax.TsNempStr {
			s.allowUnset(node.X)
		}
	case *syntax.TestClause:
		if word, alone := node.X.(*syntax.Word); alone {
			s.allowUnset(word)
		}
	}
}

// noteAssignment records an assignment. The lasts argument is false for one that applies to a single command, as in
// `X=1 cmd`.
func (s *variableScan) noteAssignment(assignment *syntax.Assign, lasts bool) {
	if assignment.Name == nil {
		return
	}
	name := assignment.Name.Value
	needsItself := assignment.Value != nil && !s.extends(assignment.Value, name, 0) && expandsOutsideArithmetic(assignment.Value, name)
	if lasts && !needsItself { // DAY=$DAY sets nothing.
		s.set[name] = true
	}
}

// noteArguments handles commands, such as read and test, whose arguments name variables to set or test.
func (s *variableScan) noteArguments(call *syntax.CallExpr) {
	words := callWords(call)
	for i, word := range call.Args {
		if first, ok := word.Parts[0].(*syntax.Lit); ok && strings.Contains(first.Value, "=") { // env NAME=…
			name, _, _ := strings.Cut(first.Value, "=")
			s.extends(word, name, len(name)+1)
		}
		switch program := programName(words); {
		case i == 0:
		case slices.Contains([]string{"read", "mapfile", "readarray", "getopts", "unset"}, program), program == "printf" && words[i-1] == "-v":
			s.set[words[i]] = true
		case program == "[" && len(words) == 3, (program == "[" || program == "test") && (words[i-1] == "-z" || words[i-1] == "-n"):
			s.allowUnset(word)
		}
	}
}

// extends reports whether a value extends the variable's old one, as in PYTHONPATH=lib:$PYTHONPATH, and if so allows
// the old one to be unset. The argument skip is the number of bytes in the word before the value.
func (s *variableScan) extends(word *syntax.Word, name string, skip int) bool {
	var own []syntax.Node
	added := -skip
	for _, part := range word.Parts {
		inner := []syntax.WordPart{part}
		if quoted, ok := part.(*syntax.DblQuoted); ok {
			inner = quoted.Parts
		}
		for _, part := range inner {
			if parameterOf(part) == name {
				own = append(own, part)
			} else {
				added += int(part.End().Offset() - part.Pos().Offset())
			}
		}
	}
	if added <= 0 {
		return false
	}
	for _, part := range own {
		s.optional[part] = true
	}
	return own != nil
}

// expandsOutsideArithmetic reports whether a word expands the named variable. It ignores arithmetic, where a counter
// may start out unset: n=$(($n + 1)).
func expandsOutsideArithmetic(word *syntax.Word, name string) (found bool) {
	syntax.Walk(word, func(node syntax.Node) bool {
		found = found || parameterOf(node) == name && !hasDefault(node.(*syntax.ParamExp))
		_, isArithmetic := node.(*syntax.ArithmExp)
		return !isArithmetic
	})
	return found
}

func (s *variableScan) allowUnset(operand syntax.Node) {
	for node := range syntax.Preorder(operand) {
		s.optional[node] = true
	}
}

func (s *variableScan) noteExpansions(node syntax.Node) {
	var operands []syntax.ArithmExpr
	switch node := node.(type) {
	case *syntax.ParamExp:
		s.allowBareNames(node.Index)
		if node.Param != nil && node.Dollar.IsValid() && !s.optional[node] && !hasDefault(node) && node.Index == nil && node.Names == 0 {
			plain := !node.Length && !node.Excl && node.Slice == nil && node.Repl == nil && node.Exp == nil
			s.found = append(s.found, reference{node.Param.Value, node.Pos().Offset(), node.End().Offset(), plain})
		}
	case *syntax.Assign:
		s.allowBareNames(node.Index)
	case *syntax.ArrayElem:
		s.allowBareNames(node.Index)
	case *syntax.LetClause: // let splits its arguments into words, which would break an inserted ${NAME?…}.
		s.allowBareNames(node)
	case *syntax.ArithmExp:
		operands = []syntax.ArithmExpr{node.X}
	case *syntax.ArithmCmd:
		operands = []syntax.ArithmExpr{node.X}
	case *syntax.ParenArithm:
		operands = []syntax.ArithmExpr{node.X}
	case *syntax.UnaryArithm:
		operands = []syntax.ArithmExpr{node.X}
	case *syntax.BinaryArithm:
		operands = []syntax.ArithmExpr{node.X, node.Y}
	}
	for _, operand := range operands {
		if word, ok := operand.(*syntax.Word); ok && syntax.ValidName(word.Lit()) && !s.optional[word] {
			s.found = append(s.found, reference{word.Lit(), word.Pos().Offset(), word.End().Offset(), true})
		}
	}
}

// allowBareNames exempts names without $ in an array index, where they may be keys instead of variables.
func (s *variableScan) allowBareNames(index syntax.Node) {
	if index == nil {
		return
	}
	for node := range syntax.Preorder(index) {
		if word, ok := node.(*syntax.Word); ok {
			s.optional[word] = true
		}
	}
}

// hasDefault reports whether an expansion itself deals with an unset variable, as ${X:-1} does.
func hasDefault(expansion *syntax.ParamExp) bool {
	return expansion.Exp != nil && slices.Contains([]syntax.ParExpOperator{
		syntax.AlternateUnset, syntax.AlternateUnsetOrNull, syntax.DefaultUnset, syntax.DefaultUnsetOrNull,
		syntax.ErrorUnset, syntax.ErrorUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull,
	}, expansion.Exp.Op)
}

// arithmeticName returns the variable in an operand such as n or seen[$key].
func arithmeticName(operand syntax.ArithmExpr) string {
	word, ok := operand.(*syntax.Word)
	if !ok {
		return ""
	}
	if name := parameterOf(word.Parts[0]); name != "" {
		return name
	}
	return word.Lit()
}
