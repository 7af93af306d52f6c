package daemon

import (
	"net"
	"testing"
)

func TestTheAdvertisedAddress(t *testing.T) {
	for _, c := range []struct{ advertise, listen, route, want string }{
		{"", "", "127.0.0.1", "127.0.0.1:7"},
		{"", "node-a:0", "10.0.0.2", "node-a:7"},
		{"", "0.0.0.0:7", "10.0.0.2", "10.0.0.2:7"},
		{"", ":7", "fd00::2", "[fd00::2]:7"},
		{"", "[::]:7", "127.0.0.1", ""},
		{"node-a", "0.0.0.0:7", "127.0.0.1", "node-a:7"},
		{"node-a:9", "0.0.0.0:7", "10.0.0.2", "node-a:9"},
		{"fd00::2", ":7", "", "[fd00::2]:7"},
		{"0.0.0.0", ":7", "10.0.0.2", ""},
		{"http://node-a", ":7", "10.0.0.2", ""},
		{"http://node-a:7", ":7", "10.0.0.2", ""},
	} {
		got, err := advertised(c.advertise, c.listen, 7, net.ParseIP(c.route))
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
