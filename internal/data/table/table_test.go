package table

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/data/format/columns"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// tableOf takes columns as NAME:TYPE, with spaces between.
func tableOf(format plan.TableFormat, columns string) *plan.Table {
	table := &plan.Table{Format: format}
	for column := range strings.FieldsSeq(columns) {
		name, columnType, _ := strings.Cut(column, ":")
		table.Columns = append(table.Columns, plan.Column{Name: name, Type: plan.ColumnType(columnType)})
	}
	return table
}

// convert writes the lines in pieces of three bytes.
func convert(table *plan.Table, lines string) (string, error) {
	var out bytes.Buffer
	newRows := map[plan.TableFormat]func(io.Writer, *plan.Table) RowWriter{plan.CSVTable: NewCSV, plan.JSONLTable: NewJSONL}[table.Format]
	w, err := NewWriter(table, newRows(&out, table))
	for ; err == nil && lines != ""; lines = lines[min(3, len(lines)):] {
		_, err = io.WriteString(w, lines[:min(3, len(lines))])
	}
	if err == nil {
		err = w.Close()
	}
	return out.String(), err
}

func TestValues(t *testing.T) {
	for _, test := range []struct{ columnType, field, csv, json string }{
		{"string", `a\tb\nc\rd\\n\d\`, "\"a\tb\nc\rd\\n\\d\\\"", `"a\tb\nc\rd\\n\\d\\"`},
		{"string", "", `""`, `""`},
		{"string", `say "größe", ok`, `"say ""größe"", ok"`, `"say \"größe\", ok"`},
		{"string", " 007\r", `" 007"`, `" 007"`},
		{"int", "", `""`, "null"},
		{"int", "  +007", "7", "7"},
		{"int", "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"},
		{"float", "-1.50", "-1.50", "-1.50"},
		{"float", "+.5", "0.5", "0.5"},
		{"float", "1e+06", "1e+06", "1e+06"},
		{"bool", "True", "true", "true"},
		{"bool", "0", "false", "false"},
		{"date", "2024-02-29", "2024-02-29", `"2024-02-29"`},
		{"timestamp", "2026-12-24T18:30:00.123456789+05:30", "2026-12-24T18:30:00.123456789+05:30", `"2026-12-24T18:30:00.123456789+05:30"`},
		{"timestamp", "2026-12-24 18:30:00-08", "2026-12-24T18:30:00-08:00", `"2026-12-24T18:30:00-08:00"`},
		{"timestamp", "2026-07-01 12:00:00.5", "2026-07-01T12:00:00.5+02:00", `"2026-07-01T12:00:00.5+02:00"`},
		{"json", `{"a":\n["x\\ny"]}`, `"{""a"":[""x\ny""]}"`, `{"a":["x\ny"]}`},
		{"json", "null", `""`, "null"},
	} {
		for format, want := range map[plan.TableFormat]string{plan.CSVTable: "c\n" + test.csv + "\n", plan.JSONLTable: `{"c":` + test.json + "}\n"} {
			table := tableOf(format, "c:"+test.columnType)
			table.Timezone = "Europe/Berlin"
			if got, err := convert(table, test.field+"\n"); got != want || err != nil {
				t.Errorf("%s %q gives %q and %v, want %q", test.columnType, test.field, got, err, want)
			}
		}
	}
}

func TestLinesThatDoNotFit(t *testing.T) {
	for _, test := range []struct{ columns, line, want string }{
		{"a:string b:int", "x", "has 1 tab-separated field, but output_columns names 2"},
		{"a:string", "x\ty", "has 2 tab-separated fields"},
		{"a:string", "caf\xe9", "is not UTF-8"},
		{"a:string n:int", "x\t1.5", `"x\t1.5" has "1.5" in column n, which is not of type int`},
		{"n:int", "9223372036854775808", "not of type int"},
		{"n:float", "1,5", "not of type float"},
		{"n:float", "0x1p3", "not of type float"},
		{"n:float", "1e999", "not of type float"},
		{"n:float", "-nan", "JSON cannot represent"},
		{"b:bool", "maybe", "not of type bool"},
		{"d:date", "2026-02-29", "not of type date"},
		{"d:date", "01/02/2026", "not of type date"},
		{"t:timestamp", "1700000000", "not of type timestamp"},
		{"j:json", "{a: 1}", "not of type json"},
		{"", "[1]", "is not a JSON object"},
		{"", `{"a": 1`, "ends too early"},
		{"", `{"a": NaN}`, "JSON cannot represent"},
	} {
		table := tableOf(plan.JSONLTable, test.columns)
		table.FromJSON = test.columns == ""
		_, err := convert(table, test.line)
		if failure, ok := errors.AsType[*fault.Error](err); !ok || failure.Class != fault.Final || !strings.Contains(failure.Message, test.want) || failure.Next == "" {
			t.Errorf("%q as %s: got %v, want %q", test.line, test.columns, err, test.want)
		}
	}
}

func TestALocalTimeMustNameOneInstant(t *testing.T) {
	table := tableOf(plan.CSVTable, "t:timestamp")
	table.Timezone = "Europe/Berlin"
	for text, fits := range map[string]bool{
		"2026-03-29 01:59:59": true, "2026-03-29 02:30:00": false, "2026-03-29 03:00:00": true,
		"2026-10-25 01:59:59": true, "2026-10-25T02:30:00": false, "2026-10-25T02:30:00+02:00": true, "2026-10-25 03:00:00": true,
	} {
		if _, err := convert(table, text); (err == nil) != fits {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestColumnsPickedFromJSON(t *testing.T) {
	table := tableOf(plan.JSONLTable, "s:string u.id:int j:json")
	table.FromJSON = true
	got, err := convert(table, `{"j": "a\\tb", "u": {"id": "7"}, "s": "x\\t\u00e9"}`+"\n\n"+`{"s": [1, 2], "u": null, "other": 1}`+"\n{}")
	const want = `{"s":"x\\té","u.id":7,"j":"a\\tb"}` + "\n" + `{"s":"[1, 2]","u.id":null,"j":null}` + "\n" + `{"s":null,"u.id":null,"j":null}` + "\n"
	if got != want || err != nil {
		t.Errorf("got %s%v", got, err)
	}
}

func TestFormulas(t *testing.T) {
	formulas := []string{"=1+1", "+cmd|' /C calc'!A0", "-2+3", "-A1", "@SUM(A1)", "@a b(1)", "@1+1", "\t=1", "\r=1", " -x", "＝1", "-1\n=2"}
	harmless := []string{"-5", "+1,200.50", "-3%", "-1e-3", "-$4", "-.5", "-", "--", "@name", "@zoë_1 thanks", "@a@b.org", "a=b", "'=1", "\tx", "1-2"}
	for i, text := range append(formulas, harmless...) {
		for _, exact := range []bool{false, true} {
			table := tableOf(plan.CSVTable, "=name:string n:int")
			table.CSVExact = exact
			out, err := convert(table, string(columns.AppendEscaped(nil, []byte(text)))+"\t-1")
			rows, _ := csv.NewReader(strings.NewReader(out)).ReadAll()
			header, want := "=name", text
			if !exact {
				header = "'" + header
			}
			if !exact && i < len(formulas) {
				want = "'" + text
			}
			if err != nil || len(rows) != 2 || rows[0][0] != header || rows[1][0] != want || rows[1][1] != "-1" {
				t.Errorf("%q with csv_exact = %v gives %q, %v", text, exact, rows, err)
			}
		}
	}
}

// Any text comes back from encoding/json and encoding/csv as it was. Any field is refused, or gives valid JSON whose value
// is a fixed point: printing it again gives the same line.
func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"a\\tb\t\"c\",", "+007", "1E5", "2026-12-24 18:30:00,5", `{"a": [1]}`, "TRUE"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		field := string(columns.AppendEscaped(nil, []byte(text))) + "\n"
		for _, columnType := range strings.Fields("string int float bool date timestamp json") {
			table := tableOf(plan.JSONLTable, "c:"+columnType)
			line, err := convert(table, field)
			if err != nil {
				if columnType == "string" && utf8.ValidString(text) {
					t.Fatal(err)
				}
				continue
			}
			var row struct{ C json.RawMessage }
			var decoded string
			if err := json.Unmarshal([]byte(line), &row); err != nil || columnType == "string" && (json.Unmarshal(row.C, &decoded) != nil || decoded != text) {
				t.Fatalf("%q as %s gives %s: %v", text, columnType, line, err)
			}
			table.FromJSON = true
			if again, err := convert(table, line); again != line {
				t.Fatalf("%s as %s gives %s: %v", line, columnType, again, err)
			}
		}
		table := tableOf(plan.CSVTable, "c:string")
		table.CSVExact = true
		out, err := convert(table, field)
		rows, readErr := csv.NewReader(strings.NewReader(out)).ReadAll()
		if err == nil && (readErr != nil || len(rows) != 2 || rows[1][0] != strings.ReplaceAll(text, "\r\n", "\n")) { // The reader drops such a CR.
			t.Fatalf("%q gives %q: %v", text, out, readErr)
		}
	})
}
