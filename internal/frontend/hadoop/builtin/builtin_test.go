package builtin

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"sluice/internal/plan"
)

// through runs a command over pairs written as "key=value", between semicolons.
func through(command *plan.Command, pairs string) (string, error) {
	var in, out bytes.Buffer
	writer := pairWriter{bufio.NewWriter(&in)}
	for pair := range strings.SplitSeq(pairs, ";") {
		key, value, _ := strings.Cut(pair, "=")
		writer.pair([]byte(key), []byte(value))
	}
	if err := writer.Flush(); err != nil {
		return "", err
	}
	err := Run(command.Argv[1:], &in, &out)
	var got []string
	for reader := (pairReader{r: bufio.NewReader(&out)}); reader.next(); {
		got = append(got, string(reader.key)+"="+string(reader.value))
	}
	return strings.Join(got, ";"), err
}

func TestAggregateGivesTheSameWithOrWithoutItsCombiner(t *testing.T) {
	for _, c := range []struct {
		kind, values, want string
		mostUnique         int64
	}{
		{"LongValueSum", "9223372036854775807;+1", "-9223372036854775808", 0},
		{"longvaluemax", "-5;-07", "-5", 0},
		{"DoubleValueSum", " 5e6 ;5000000d", "1.0E7", 0},
		{"DoubleValueSum", "Infinity;-Infinity", "NaN", 0},
		{"StringValueMax", "😀;ｚ", "ｚ", 0},
		{"UniqValueCount", "\xff;\xfe;a;a", "2", 0},
		{"UniqValueCount", "a;b;c;d;e", "3", 2},
		{"ValueHistogram", "a;a\t2;b", "2\t1\t3\t3\t2.0\t1.0", 0},
	} {
		key := c.kind + ":i:d="
		pairs := key + strings.ReplaceAll(c.values, ";", ";"+key)
		combined, err := through(Aggregate(true, c.mostUnique), pairs)
		if err != nil {
			t.Fatal(err)
		}
		for _, in := range []string{pairs, combined} {
			if got, err := through(Aggregate(false, c.mostUnique), in); got != "i:d="+c.want || err != nil {
				t.Errorf("%q: got %q, %v; want %q", in, got, err, c.want)
			}
		}
	}
}

func TestAggregateRefusesWhatJavaDoes(t *testing.T) {
	for _, pair := range []string{
		"LongValueSum=1", "Sum:a=1", "LongValueSum:a= 1", "LongValueSum:a=1_0", "LongValueSum:a=9223372036854775808",
		"DoubleValueSum:a=inf", "DoubleValueSum:a=", "DoubleValueSum:a=0x10", "ValueHistogram:a=b\tc",
	} {
		if got, err := through(Aggregate(false, 0), pair); err == nil {
			t.Errorf("%q gave %q", pair, got)
		}
	}
}

func TestSelect(t *testing.T) {
	for _, c := range []struct {
		input                     Input
		separator, spec, in, want string
	}{
		{MapValue, ",", "2,-1:3-,0", "k=a,b,c,d,e,,", "c,a,b=a,d,e"},
		{MapValue, ",", "9:1", "k=a,b", "=b"},
		{MapValue, ",", "0-:", "k=a,b", "="},
		{MapValue, ",", ":1-", "k=a,b,c", "b,c="},
		{MapWithKey, ",", "0:1", "k=a,b", "ka=b"},
		{Reduce, ",", "1:0", "k=a,b", "a=k"},
		{MapValue, "::", "0,1:", "k=a::b", "a::b:="},
		{MapValue, "|", "0:1-", "k=ab|c", "a=b|||c"},
	} {
		command, err := Select(c.input, c.separator, c.spec)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := through(command, c.in); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
