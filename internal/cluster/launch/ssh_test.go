package launch

import (
	"slices"
	"strings"
	"testing"
)

func TestEntriesBecomeDestinations(t *testing.T) {
	for entry, want := range map[string]string{
		"a": "-- a", "ann@b.example": "-- ann@b.example", "ann@corp@b": "-- ann@corp@b", "b:2222": "-p 2222 -- b",
		"ssh://ann@b:22": "-p 22 -- ann@b", "fe80::1%eth0": "-- fe80::1%eth0", "[::1]": "-- ::1", "ann@[::1]:22": "-p 22 -- ann@::1",
	} {
		hosts, err := SSH(entry)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(hosts[0].Command().Args, " "); hosts[0].Name != entry || !strings.HasSuffix(got, "BatchMode=yes "+want+" exec sh") {
			t.Errorf("%s is named %s and runs %s", entry, hosts[0].Name, got)
		}
	}
}

func TestAListMayBeUntidy(t *testing.T) {
	hosts, err := SSH("\ufeffa, b\r\nc,,a,\n")
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	if err != nil || !slices.Equal(names, []string{"a", "b", "c"}) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestAListMayHaveComments(t *testing.T) {
	hosts, err := SSH("\ufeff# rack 1, top\r\na # fast\r\n#b\r\nc\r# d\re")
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	if err != nil || !slices.Equal(names, []string{"a", "c", "e"}) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestNoEntryIsAnOptionOrShellText(t *testing.T) {
	for _, list := range []string{"", " , ", "-V", "a,-oPort=1", "ann@-a", "-l@a", "ssh://-a", "a;b", "$(a)", "`a`@b", "a|b", "a'", "a:b", "a:-1", "@a", "a@", "#a", "a#b", "a\x00"} {
		if hosts, err := SSH(list); err == nil {
			t.Errorf("%q gave %q", list, hosts[0].Command().Args)
		}
	}
}
