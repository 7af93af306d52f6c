package capture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"sluice/test/testbed"
)

// A Capture is tcpdump recording all the TCP traffic of one host.
type Capture struct {
	cluster *testbed.Cluster
	host    *testbed.Host
	tcpdump *testbed.Process
}

// Start returns once tcpdump is recording.
func Start(c *testbed.Cluster, host *testbed.Host) Capture {
	tcpdump := host.Command("tcpdump", "tcpdump", "-i", "eth0", "-Z", "root", "-B", "65536", "-U", "-w", "-", "tcp or udp port 9").Start()
	c.Await("tcpdump to listen", func() bool { return strings.Contains(tcpdump.Stderr(), "listening on") })
	return Capture{c, host, tcpdump}
}

// A Flow is one direction of a TCP connection.
type Flow struct {
	// From is the sender's IP:PORT.
	From string
	Data []byte
}

// Stop ends the capture and returns its flows. It first sends a datagram to another host, and waits until that has been
// recorded, so that everything before it has been too.
func (c Capture) Stop(other *testbed.Host) ([]Flow, error) {
	const last = "the end of the capture"
	c.host.Must("bash", "-c", `echo "$1" >/dev/udp/$2/9`, "bash", last, other.IP)
	c.cluster.Await("tcpdump to catch up", func() bool { return strings.Contains(c.tcpdump.Stdout(), last) })
	if c.tcpdump.Stop() != 0 || !strings.Contains(c.tcpdump.Stderr(), "\n0 packets dropped by kernel") {
		return nil, fmt.Errorf("the capture is incomplete: %s", c.tcpdump.Stderr())
	}
	return reassemble([]byte(c.tcpdump.Stdout())), nil
}

// reassemble reads a pcap file of Ethernet frames, and puts each TCP segment at its place in its flow.
func reassemble(pcap []byte) (flows []Flow) {
	const fileHeader, recordHeader, ethernetHeader, ipv4, tcp, syn = 24, 16, 14, 0x0800, 6, 2
	type opening struct {
		index         int
		firstSequence uint32
	}
	open := map[[2]string]opening{}
	for rest := pcap[fileHeader:]; len(rest) > 0; {
		frame := rest[recordHeader:][:binary.NativeEndian.Uint32(rest[8:])]
		rest = rest[recordHeader+len(frame):]
		packet := frame[ethernetHeader:]
		if binary.BigEndian.Uint16(frame[12:]) != ipv4 || packet[9] != tcp {
			continue
		}
		segment := packet[4*int(packet[0]&15):]
		ends := [2]string{
			fmt.Sprintf("%s:%d", net.IP(packet[12:16]), binary.BigEndian.Uint16(segment)),
			fmt.Sprintf("%s:%d", net.IP(packet[16:20]), binary.BigEndian.Uint16(segment[2:])),
		}
		sequence, payload := binary.BigEndian.Uint32(segment[4:]), segment[4*int(segment[12]>>4):]
		if segment[13]&syn != 0 {
			open[ends] = opening{len(flows), sequence + 1}
			flows = append(flows, Flow{From: ends[0]})
		} else if len(payload) > 0 {
			data, offset := &flows[open[ends].index].Data, int(sequence-open[ends].firstSequence)
			*data = append(*data, make([]byte, max(0, offset+len(payload)-len(*data)))...)
			copy((*data)[offset:], payload)
		}
	}
	return flows
}

// natsGreeting is the line that a NATS server sends before TLS starts.
var natsGreeting = regexp.MustCompile(`\AINFO .*\n`)

// IsTLS reports whether a flow holds nothing but TLS records, after any greeting from NATS.
func (f Flow) IsTLS() bool {
	const header, changeCipherSpec, applicationData = 5, 20, 23
	data := natsGreeting.ReplaceAll(f.Data, nil)
	for len(data) >= header && data[0] >= changeCipherSpec && data[0] <= applicationData && data[1] == 3 {
		data = data[min(len(data), header+int(binary.BigEndian.Uint16(data[3:]))):]
	}
	return len(data) < header // The capture may end within a record.
}

// unpackers undo each way in which Sluice packs bytes for the network. The key is how the packed bytes begin.
var unpackers = map[string]func(io.Reader) (io.Reader, error){
	"\x1f\x8b\x08":           func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"\x28\xb5\x2f\xfd":       func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	"\xff\x06\x00\x00S2sTwO": func(r io.Reader) (io.Reader, error) { return s2.NewReader(r), nil },
	"Transfer-Encoding: chunked": func(r io.Reader) (io.Reader, error) {
		response, err := io.ReadAll(r)
		_, body, _ := bytes.Cut(response, []byte("\r\n\r\n"))
		return httputil.NewChunkedReader(bytes.NewReader(body)), err
	},
}

// holds reports whether data has the secret as it is, in hex or in base64, also within anything that can be unpacked.
func holds(data []byte, secret string) bool {
	if slices.ContainsFunc(spellings(secret), func(text string) bool { return bytes.Contains(data, []byte(text)) }) {
		return true
	}
	for magic, unpack := range unpackers {
		for rest := data; bytes.Contains(rest, []byte(magic)); rest = rest[1:] {
			rest = rest[bytes.Index(rest, []byte(magic)):]
			reader, err := unpack(bytes.NewReader(rest))
			if err != nil {
				continue
			}
			unpacked, _ := io.ReadAll(reader) // Whatever follows the packed bytes causes an error.
			if holds(unpacked, secret) {
				return true
			}
		}
	}
	return false
}

func spellings(secret string) []string {
	texts := []string{secret, hex.EncodeToString([]byte(secret))}
	// Base64 encodes three bytes at a time, so the secret has a spelling for each place in a group at which it may start.
	// Each has all the characters that depend on the secret alone, since a shorter one would occur by chance in ciphertext.
	for before := range 3 {
		padded := append(make([]byte, before), secret...)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			texts = append(texts, encoding.EncodeToString(padded)[(8*before+5)/6:8*len(padded)/6])
		}
	}
	return texts
}

// Find reports whether any of the flows holds the secret.
func Find(flows []Flow, secret string) bool {
	return slices.ContainsFunc(flows, func(f Flow) bool { return holds(f.Data, secret) })
}
