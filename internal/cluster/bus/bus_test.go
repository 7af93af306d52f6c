package bus

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"sluice/internal/cluster/blob"
	"sluice/internal/cluster/stream"
	"sluice/internal/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) *Conn {
	server, err := StartServer(t.TempDir(), zerolog.Nop())
	check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(blob.Folder(t.TempDir()))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestMessagesOfAnySize(t *testing.T) {
	conn := connect(t)
	messages := make(chan *Message, 1)
	_, err := conn.Subscribe("subject", messages)
	check(t, err)
	for _, size := range []int{0, stream.MaxPayload - 2, stream.MaxPayload - 1, 3 << 20} {
		var got string
		want := strings.Repeat("x", size)
		check(t, conn.Publish(t.Context(), "subject", want))
		check(t, conn.Decode(t.Context(), <-messages, &got))
		if got != want {
			t.Errorf("sent %d bytes, got %d", size, len(got))
		}
	}

	conn.Blobs = blob.Folder(filepath.Join(t.TempDir(), "missing"))
	if err := conn.Publish(t.Context(), "subject", strings.Repeat("x", stream.MaxPayload)); !errors.Is(err, ErrUnsendable) {
		t.Errorf("with nowhere for a blob: got %v", err)
	}
}

func TestARequestWithNobodyToAnswerIsUnreachable(t *testing.T) {
	if err := connect(t).Request(t.Context(), "subject", nil, nil); fault.From(err).Class != fault.Unreachable {
		t.Errorf("got %v", err)
	}
}

func TestAServerOnLoopbackEncryptsForClientsThatAsk(t *testing.T) {
	token := rand.Text()
	server, err := Serve(t.TempDir(), ListenOptions{Address: "127.0.0.1:0", Token: token}, zerolog.Nop())
	check(t, err)
	defer server.Close()
	for scheme, wantTLS := range map[string]bool{"nats://": false, "tls://": true} {
		conn, err := Dial(Endpoint{URL: scheme + server.Address(), Token: token})
		check(t, err)
		if _, err := conn.nats.TLSConnectionState(); (err == nil) != wantTLS {
			t.Errorf("%s has the TLS state %v", scheme, err)
		}
		conn.Close()
		for wrong, want := range map[string]string{rand.Text(): "refused the token", "": "needs a token"} {
			if _, err := Dial(Endpoint{URL: scheme + server.Address(), Token: wrong}); !isRejection(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s with the token %q: got %v", scheme, wrong, err)
			}
		}
	}
}

func TestABadStoreIsAnError(t *testing.T) {
	if _, err := StartServer(filepath.Join(os.DevNull, "store"), zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "JetStream") {
		t.Errorf("got %v", err)
	}
}

func TestAMessageOfAnotherProtocolIsRefused(t *testing.T) {
	conn := connect(t)
	for _, size := range []int{0, stream.MaxPayload} {
		message, err := conn.Encode(t.Context(), "subject", strings.Repeat("x", size))
		check(t, err)
		message.Header[protocolHeader][0] += "0"
		if err := conn.Decode(t.Context(), message, new(string)); err == nil || !strings.Contains(err.Error(), "protocol has version 20") {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}
