package evidence

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"
)

const testGrain = 30 * time.Millisecond

// settled returns a tracker that has read all of dir, long enough after it was written.
func settled(t *testing.T, dir string) *Tracker {
	tracker := NewStore(t.TempDir()).Track(dir)
	tracker.grain = testGrain
	time.Sleep(2 * testGrain)
	_, err := tracker.Freeze(t.Context(), Live, nil)
	must(t, err)
	return tracker
}

// opened returns the files of dir that were opened during do.
func opened(t *testing.T, dir string, do func()) (names string) {
	fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK)
	must(t, err)
	defer syscall.Close(fd)
	_, err = syscall.InotifyAddWatch(fd, dir, syscall.IN_OPEN)
	must(t, err)
	do()
	events := make([]byte, 1<<16)
	n, _ := syscall.Read(fd, events)
	for at := 0; at < n; {
		start := at + syscall.SizeofInotifyEvent
		at = start + int((*syscall.InotifyEvent)(unsafe.Pointer(&events[at])).Len)
		names += strings.Trim(string(events[start:at]), "\x00")
	}
	return names
}

func sameAsAfresh(t *testing.T, tracker *Tracker, origin Origin) (read string) {
	t.Helper()
	var got Snapshot
	var err error
	read = opened(t, tracker.dir, func() { got, err = tracker.Freeze(t.Context(), origin, nil) })
	want, freshErr := NewStore(t.TempDir()).Freeze(t.Context(), tracker.dir, Borrowed, nil)
	must(t, err, freshErr, tracker.store.Restore(t.Context(), got, t.TempDir()))
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("tracked\n%v\nbut the folder is\n%v", got, want)
	}
	return read
}

func TestATrackerReadsOnlyWhatChanged(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		must(t, put(dir, name, name))
	}
	tracker := settled(t, dir)
	f, err := os.Open(dir + "/a")
	must(t, err)
	defer f.Close()
	if !watchMappings(f) {
		t.Skip("the temporary folder is on a file system whose files are always read again")
	}
	before, err := os.Stat(dir + "/b")
	must(t, err, put(dir, "b", "B"), os.Chtimes(dir+"/b", before.ModTime(), before.ModTime()), os.Rename(dir+"/d", dir+"/c"))
	time.Sleep(2 * testGrain)
	for i, step := range []struct {
		origin Origin
		read   string
	}{{Live, "bc"}, {Live, ""}, {Halted, "abce"}, {Halted, ""}} {
		if read := sameAsAfresh(t, tracker, step.origin); read != step.read {
			t.Errorf("freeze %d read %q, want %q", i, read, step.read)
		}
	}
}

func TestAFileChangedJustBeforeAFreezeIsReadAgain(t *testing.T) {
	dir := t.TempDir()
	must(t, put(dir, "a", "1"))
	tracker := NewStore(t.TempDir()).Track(dir)
	tracker.grain = time.Hour
	if read := sameAsAfresh(t, tracker, Live) + sameAsAfresh(t, tracker, Live); read != "aa" {
		t.Errorf("read %q", read)
	}
}

func TestAWriteThroughAMemoryMapIsSeen(t *testing.T) {
	dir := t.TempDir()
	must(t, put(dir, "array", "0"))
	f, err := os.OpenFile(dir+"/array", os.O_RDWR, 0)
	must(t, err)
	defer f.Close()
	memory, err := syscall.Mmap(int(f.Fd()), 0, 1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	must(t, err)
	memory[0] = '1'
	tracker := settled(t, dir)
	memory[0] = '2'
	sameAsAfresh(t, tracker, Live)
	must(t, syscall.Munmap(memory))
}

func TestFreezingAWorkspaceThatIsBeingWritten(t *testing.T) {
	dir, shared := t.TempDir(), t.TempDir()
	stop := make(chan struct{})
	var writer, freezers sync.WaitGroup
	writer.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
			}
			name := fmt.Sprintf("d%d/f%d", i%3, i%7)
			_ = put(dir, name, strings.Repeat("x", i%50))
			_ = os.Rename(filepath.Join(dir, name), dir+"/latest")
			_ = put(dir, name, fmt.Sprint(i))
			if i%11 == 0 {
				_ = os.RemoveAll(filepath.Dir(filepath.Join(dir, name)))
			}
		}
	})
	trackers := []*Tracker{NewStore(shared).Track(dir), NewStore(shared).Track(dir)}
	for _, tracker := range trackers {
		freezers.Go(func() {
			for range 10 {
				snapshot, err := tracker.Freeze(t.Context(), Live, nil)
				for _, e := range snapshot.Of(File) {
					if err == nil {
						_, err = Tree{tracker.store, snapshot}.ReadFile(e.Path, 100)
					}
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	freezers.Wait()
	close(stop)
	writer.Wait()
	sameAsAfresh(t, trackers[0], Live)
}
