package process

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const hostZones = "/usr/share/zoneinfo"

// ZoneFile is the name of the time zone file that JobEnv may write.
const ZoneFile = "timezone"

// timezoneVariable returns the value of TZ for a zone. If the machine has no file for the zone, as in a small
// container, programs would silently use UTC. In that case it writes the file into dir.
func timezoneVariable(name, zones, dir string) (string, error) {
	if _, err := os.Stat(filepath.Join(zones, name)); err == nil || name == "UTC" {
		return name, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, ZoneFile)
	return path, os.WriteFile(path, encodeZone(zone), 0o600)
}

// encodeZone writes a zone's offsets from 1902 to 2100 in the TZif format of RFC 8536, version 2.
func encodeZone(zone *time.Location) []byte {
	type period struct {
		Offset int32
		IsDST  bool
		NameAt uint8
	}
	var (
		starts  []int64
		indexes []uint8
		periods []period
		names   []byte
	)
	for at := time.Date(1902, 1, 1, 0, 0, 0, 0, zone); !at.IsZero() && at.Year() < 2100; {
		name, offset := at.Zone()
		if !bytes.Contains(names, []byte(name+"\x00")) {
			names = append(names, name+"\x00"...)
		}
		current := period{int32(offset), at.IsDST(), uint8(bytes.Index(names, []byte(name+"\x00")))}
		if !slices.Contains(periods, current) {
			periods = append(periods, current)
		}
		starts, indexes = append(starts, at.Unix()), append(indexes, uint8(slices.Index(periods, current)))
		_, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) { // At the end of a leap year, ZoneBounds can return an end that is a day early.
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
	var file []byte
	add := func(values ...any) {
		for _, value := range values {
			file, _ = binary.Append(file, binary.BigEndian, value) // It cannot fail on fixed-size values.
		}
	}
	header := func(transitions, types, nameBytes int) {
		add([]byte("TZif2"), [15]byte{}, [6]uint32{3: uint32(transitions), 4: uint32(types), 5: uint32(nameBytes)})
	}
	header(0, 1, 1) // The version 1 block is left empty, since readers skip it.
	add(period{}, uint8(0))
	header(len(starts), len(periods), len(names))
	add(starts, indexes, periods, names, []byte("\n\n"))
	return file
}
