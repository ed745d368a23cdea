package vary

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/reprise-eval/reprise/internal/datafile"
)

// recipes are those whose results must be valid.
var recipes = []Recipe{{Size: 0.25}, {Size: 0.25, Resample: true, Integers: true, Jitter: true}, {Size: 0.7, Wide: true, Resample: true}}

// eachChange calls check with a text as each recipe changes it, under several seeds.
func eachChange(t *testing.T, name, text string, check func(changed string)) {
	t.Helper()
	for _, r := range recipes {
		for seed := range 20 {
			changed := File(name, []byte(text), r, fmt.Sprint(seed))
			if changed == nil || string(changed) != string(File(name, []byte(text), r, fmt.Sprint(seed))) {
				t.Fatalf("%+v with the seed %d changes nothing, or not always the same", r, seed)
			}
			check(string(changed))
			if t.Failed() {
				t.Fatalf("%+v with the seed %d gave\n%s", r, seed, changed)
			}
		}
	}
}

func rowsOf(text, separator string) (rows [][]string) {
	for l := range strings.Lines(text) {
		rows = append(rows, strings.Split(strings.TrimRight(l, "\r\n"), separator))
	}
	return rows
}

func number(text string) float64 { return parseCell(text).was }

func TestATableKeepsItsForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, separator := range []string{",", "\t", ";", " "} {
		text := strings.ReplaceAll("# survey_of_1999\r\npatient_id,arm,cured,age,share,note\r\n", ",", separator)
		for i := range 40 {
			cells := []any{100 + 3*i, []string{"a", "b"}[random.IntN(2)], random.IntN(2), 20 + random.IntN(60), random.Float64(), `"x"`}
			text += strings.ReplaceAll(fmt.Sprintf("%d,%s,%d,%d,%.3f,%s\r\n", cells...), ",", separator)
		}
		before := rowsOf(text, separator)
		eachChange(t, "survey.csv", text, func(changed string) {
			after := rowsOf(changed, separator)
			if len(after) != len(before) || !reflect.DeepEqual(after[:2], before[:2]) || strings.Count(changed, "\r\n") != len(after) {
				t.Fatal("the layout changed")
			}
			ratios := map[float64]bool{}
			for i, row := range after[2:] {
				share := number(row[4])
				valid := row[0] == before[i+2][0] && strings.Contains("ab", row[1]) && strings.Contains("01", row[2])
				if !valid || !parseCell(row[3]).whole || number(row[3]) <= 0 || share < 0 || share > 1 || row[5] != `"x"` {
					t.Errorf("the row %q is not valid", row)
				}
				ratios[math.Round(100*share/number(before[i+2][4]))] = true
			}
			if len(ratios) < 10 {
				t.Error("the values were rescaled, not changed one by one")
			}
		})
	}
}

func TestASeriesKeepsItsGridAndItsOrder(t *testing.T) {
	text := "t,when,level\n"
	for i := range 30 {
		text += fmt.Sprintf("%.1f,%.2f,%.4f\n", float64(i)/10, float64(i*i)+0.5, 5+math.Sin(float64(i)/5))
	}
	before := rowsOf(text, ",")
	eachChange(t, "series.csv", text, func(changed string) {
		var levels []float64
		after := rowsOf(changed, ",")
		for i := 2; i < len(after); i++ {
			if after[i][0] != before[i][0] || number(after[i][1]) <= number(after[i-1][1]) {
				t.Errorf("row %d is out of place", i)
			}
			levels = append(levels, number(after[i][2]))
		}
		if roughness(levels) > 0.15 {
			t.Errorf("a smooth series has the roughness %v", roughness(levels))
		}
	})
}

func TestMatricesKeepTheirStructure(t *testing.T) {
	eachChange(t, "chain.txt", "0.5 0.25 0.25\n0.1 0.6 0.3\n0.0 0.2 0.8\n", func(changed string) {
		for _, row := range rowsOf(changed, " ") {
			if sum := number(row[0]) + number(row[1]) + number(row[2]); math.Abs(sum-1) > 1e-8 {
				t.Errorf("a row adds up to %v", sum)
			}
		}
	})
	eachChange(t, "distances.json", `{"d": [[0.0, 2.5, 3.5], [2.5, 0.0, 4.25], [3.5, 4.25, 0.0]]}`, func(changed string) {
		var got struct{ D [3][3]float64 }
		if err := json.Unmarshal([]byte(changed), &got); err != nil || got.D[0][1] != got.D[1][0] || got.D[2][1] != got.D[1][2] {
			t.Errorf("it is not symmetric (%v)", err)
		}
	})
}

func TestASetOfEdgesRepeatsNone(t *testing.T) {
	text := ""
	for i := range 30 {
		text += fmt.Sprintf("%d %d\n%d %d\n", i, (i+1)%30, i, (i+7)%30)
	}
	all := strings.SplitAfter(text, "\n")
	kept := strings.SplitAfter(string(File("edges.txt", []byte(text), recipes[2], "1")), "\n")
	isNew := func(edge string) bool { return !slices.Contains(all, edge) }
	if len(kept) < 20 || len(kept) >= len(all) || slices.ContainsFunc(kept, isNew) || len(slices.Compact(slices.Clone(kept))) != len(kept) {
		t.Errorf("got %q", kept)
	}
}

func TestSettingsKeepTheirKeysAndTypes(t *testing.T) {
	type settings struct {
		Seed, K   int
		Name, Day string
		Dt, Rate  float64
		Mix       []float64
	}
	for name, c := range map[string]struct {
		text  string
		parse func([]byte, any) error
	}{
		"a.json": {`{"seed":7,"k":10,"name":"run 2.5","day":"2020-01-02","dt":0.01,"rate":1.5e-3,"mix":[0.2,0.3,0.5]}`, json.Unmarshal},
		"a.toml": {"seed = 7\nk = 10 # of 3.5\nname = 'run 2.5'\nday = '2020-01-02'\ndt = 0.01\nrate = 1.5e-3\n" +
			"mix = [0.2, 0.3, 0.5]\n[2020]\n",
			toml.Unmarshal},
		"a.yaml": {
			"seed: 7\nk: 10\nname: run 2.5\nday: 2020-01-02\ndt: 0.01\nrate: 1.5e-3\nmix:\n  - 0.2\n  - 0.3\n  - 0.5\n",
			yaml.Unmarshal,
		},
	} {
		eachChange(t, name, c.text, func(changed string) {
			var s settings
			err := c.parse([]byte(changed), &s)
			kept := s.Seed == 7 && s.Name == "run 2.5" && s.Day == "2020-01-02" && s.Dt == 0.01 && s.K%2 == 0 && s.K > 0
			if err != nil || !kept || s.Rate == 1.5e-3 || math.Abs(s.Mix[0]+s.Mix[1]+s.Mix[2]-1) > 1e-8 {
				t.Errorf("%s: got %+v, %v", name, s, err)
			}
			if strings.Contains(c.text, "[2020]") && (!strings.Contains(changed, "[2020]") || !strings.Contains(changed, "# of 3.5")) {
				t.Error("a comment or a table's name changed")
			}
		})
	}
}

func TestAnArrayKeepsItsShapeAndType(t *testing.T) {
	header := "{'descr': '>i2', 'fortran_order': True, 'shape': (8, 2), }\n"
	data := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
	data = append(data, header...)
	for _, x := range []uint16{0, 1, 2, 3, 4, 5, 6, 7, 32000, 9000, 15000, 700, 30000, 21000, 4000, 12000} {
		data = binary.BigEndian.AppendUint16(data, x)
	}
	eachChange(t, "a.npy", string(data), func(changed string) {
		a, err := datafile.NPY([]byte(changed))
		if err != nil || len(changed) != len(data) {
			t.Fatal(err)
		}
		for i := range 8 {
			if a.Values[2*i] != float64(i) || a.Values[2*i+1] <= 0 {
				t.Errorf("got %v", a.Values)
			}
		}
	})
}

func TestASweepingChangeMovesTheRatioOfTwoGrids(t *testing.T) {
	for _, resample := range []bool{false, true} {
		recipe := Recipe{Size: 1, Integers: true, Everything: true, Resample: resample}
		changed := File("points.txt", []byte("2 1\n4 2\n6 3\n8 4\n"), recipe, "a")
		var x, y float64
		if _, err := fmt.Sscan(string(changed), &x, &y); err != nil || x == 2*y {
			t.Errorf("got %q, %v", changed, err)
		}
	}
}

func TestAStencilIsWidenedAndStaysSymmetric(t *testing.T) {
	const text = `{"moves": [[1, 0], [-1, 0], [0, 1], [0, -1]], "bias": 0.5}`
	for integers, want := range map[bool]string{
		false: "[[1 0] [-1 0] [0 1] [0 -1]]",
		true:  "[[1 0] [-1 0] [0 1] [0 -1] [1 1] [-1 1] [1 -1] [-1 -1]]",
	} {
		r := Recipe{Size: 0.3, Integers: integers}
		var got struct{ Moves [][]int }
		if err := json.Unmarshal(File("a.json", []byte(text), r, ""), &got); err != nil || fmt.Sprint(got.Moves) != want {
			t.Errorf("%+v gave %v, %v", r, got.Moves, err)
		}
	}
	// Lists that stand apart cannot take more beside them.
	const apart = "rate: 0.5\nmoves:\n- [1, 0]\n- [-1, 0]\n- [0, 1]\n- [0, -1]\n"
	var parsed struct{ Moves [][]int }
	err := yaml.Unmarshal(File("a.yaml", []byte(apart), Recipe{Size: 0.3, Integers: true}, ""), &parsed)
	if err != nil || len(parsed.Moves) != 4 {
		t.Errorf("got %v, %v", parsed.Moves, err)
	}
}

func TestAPartStaysWithinItsWhole(t *testing.T) {
	const text = "site,depth,total,dissolved\na,1.2,0.62,0.58\nb,0.5,0.95,0.78\nc,0.8,0.55,0.31\nd,1.1,0.37,0.35\n"
	eachChange(t, "a.csv", text, func(changed string) {
		for _, row := range rowsOf(changed, ",")[1:] {
			if number(row[3]) > number(row[2]) {
				t.Errorf("%s of %s is dissolved", row[3], row[2])
			}
		}
	})
}

func TestMirroringTurnsARelationRound(t *testing.T) {
	text := "id,x,y\n"
	for i := range 40 {
		x := float64(i*i%41) + 0.01*float64(i)
		text += fmt.Sprintf("%d,%.2f,%.2f\n", i, x, 3*x-50)
	}
	var xs, ys []float64
	for i, row := range rowsOf(string(File("a.csv", []byte(text), Recipe{Size: 0.01, Mirror: true}, "")), ",")[1:] {
		if row[0] != fmt.Sprint(i) {
			t.Errorf("row %d has the id %s", i, row[0])
		}
		xs = append(xs, number(row[1]))
		ys = append(ys, number(row[2]))
	}
	if y := ys[slices.Index(xs, slices.Max(xs))]; y > -45 {
		t.Errorf("the largest x goes with y = %v", y)
	}
}

func TestCodeAndBinaryFilesAreLeftAlone(t *testing.T) {
	for name, text := range map[string]string{
		"fit.py":               "x = 2.5\n",
		"README.txt":           "2.5\n",
		"a.bin":                "2.5\x00",
		"a.gz":                 "2.5",
		"a.txt":                "",
		"src/CMakeLists.txt":   "cmake_minimum_required 3.5\n",
		"requirements-dev.txt": "numpy==1.6\n",
	} {
		if got := File(name, []byte(text), Recipe{Size: 1, Everything: true}, ""); got != nil {
			t.Errorf("%s became %q", name, got)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("a,b\n1,2.5\n", "a.csv")
	f.Add(`{"a": [[1.5, 2], [2, 1e308]]}`, "a.json")
	f.Add(`{"a": [[1, 0], [-1, 0], [0, 1], [0, -1]]}`, "a.json")
	f.Fuzz(func(t *testing.T, text, name string) {
		for _, r := range append(recipes, Recipe{Size: 1, Everything: true, Resample: true, Integers: true, Mirror: true}) {
			changed := File(name, []byte(text), r, "")
			if changed != nil && strings.HasSuffix(name, ".json") && json.Valid([]byte(text)) && !json.Valid(changed) {
				t.Errorf("%q became %q", text, changed)
			}
		}
	})
}
