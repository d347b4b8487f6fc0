import pytest

from tracetruth.data.region_names import known_region, short_name, short_names
from tracetruth.support.errors import InputError


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("void CalcKinematicsForElems(Domain&, Real_t*, Real_t, Index_t)", "CalcKinematicsForElems"),
        ("int main(int, char**)", "main"),
        ("Real_t* Allocate(size_t) [with T = double; size_t = long unsigned int]", "Allocate"),
        ("std::vector<std::pair<int, int> > Mesh<3>::edges(void (*)(int)) const", "Mesh::edges"),
        ("Domain::~Domain()", "Domain::~Domain"),
        ("void Kernel::operator()(int) const", "Kernel::operator()"),
        ("bool operator<(const A&, const A&)", "operator<"),
        ("void (anonymous namespace)::step(int)", "step"),
        ("int main(int, char **) C [{main.c} {3,1}-{9,1}]", "main"),
        ("Force::compute<0, Vec<3> >@force.cc:9", "Force::compute@force.cc:9"),
        ("__sweep_module_MOD_octsweep", "sweep_module::octsweep"),
        *(
            (name, name)
            for name in ("<unknown>", "solve", "!$omp for @a.c:3", "(uninstrumented code)", "phase 2 (slow)")
        ),
    ],
)
def test_a_signature_is_cut_to_its_function(name, short):
    assert short_name(name) == short


def test_overloads_keep_their_signatures_and_must_be_typed_whole():
    names = ["void f(int)", "void f(double)", "void Mesh::g()"]
    assert list(short_names(names).values()) == ["void f(int)", "void f(double)", "Mesh::g"]
    assert [known_region(typed, names) for typed in (" G", "mesh::g", "void f(int)")] == [names[2]] * 2 + [names[0]]
    with pytest.raises(InputError, match="whole name"):
        known_region("f", names)
