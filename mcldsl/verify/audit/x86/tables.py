"""What each x86-64 instruction reads and writes. One that is not here fails the audit.

The tests run every row on a CPU, in each of the operand forms that the assembler accepts.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from mcldsl.verify.audit.steps import table


class Scalar(NamedTuple):
    """`first` says whether the first operand is read (r) and written (w); the others are only read.

    Flags go by their initials. One in `spoils` is undefined, or left alone for some operands. `value` names
    the operation for arithmetic.py. With `cancels`, the result is free of a register that is both sources.
    """

    first: str
    reads: str = ""
    writes: str = ""
    spoils: str = ""
    value: str = ""
    cancels: bool = False


_ALL = "CPZSO"

SCALAR = table(
    ("mov movabs", Scalar("w", value="mov")),
    ("movzx", Scalar("w", value="zext")),
    ("movsx movsxd", Scalar("w", value="sext")),
    ("movbe pdep pext rorx", Scalar("w")),
    ("add", Scalar("rw", writes=_ALL, value="add")),
    ("sub", Scalar("rw", writes=_ALL, value="sub", cancels=True)),
    ("adc", Scalar("rw", reads="C", writes=_ALL)),
    ("sbb", Scalar("rw", reads="C", writes=_ALL, cancels=True)),
    ("adcx", Scalar("rw", reads="C", writes="C")),
    ("adox", Scalar("rw", reads="O", writes="O")),
    ("inc", Scalar("rw", writes="PZSO", value="inc")),
    ("dec", Scalar("rw", writes="PZSO", value="dec")),
    ("neg", Scalar("rw", writes=_ALL, value="neg")),
    ("not", Scalar("rw", value="not")),
    ("and", Scalar("rw", writes=_ALL, value="and")),
    ("or", Scalar("rw", writes=_ALL, value="or")),
    ("xor", Scalar("rw", writes=_ALL, value="xor", cancels=True)),
    ("cmp", Scalar("r", writes=_ALL, value="sub", cancels=True)),
    ("test", Scalar("r", writes=_ALL, value="and")),
    ("bt", Scalar("r", writes="C", spoils="PSO")),
    ("bts btr btc", Scalar("rw", writes="C", spoils="PSO")),
    ("shl", Scalar("rw", writes="CPZS", spoils="O", value="shl")),
    ("shr", Scalar("rw", writes="CPZS", spoils="O", value="shr")),
    ("sar", Scalar("rw", writes="CPZS", spoils="O", value="sar")),
    ("shld shrd", Scalar("rw", writes="CPZS", spoils="O")),
    ("rol ror", Scalar("rw", writes="C", spoils="O")),
    ("rcl rcr", Scalar("rw", reads="C", writes="C", spoils="O")),
    ("shlx", Scalar("w", value="shl")),
    ("shrx", Scalar("w", value="shr")),
    ("sarx", Scalar("w", value="sar")),
    ("imul", Scalar("rw", writes="CO", spoils="PZS", value="mul")),
    ("andn blsi blsr blsmsk bzhi", Scalar("w", writes="CZSO", spoils="P")),
    ("bextr", Scalar("w", writes="CZO", spoils="PS")),
    ("bsf bsr", Scalar("rw", writes="Z", spoils="CPSO")),
    ("lzcnt tzcnt", Scalar("w", writes="CZ", spoils="PSO", value="count")),
    ("popcnt", Scalar("w", writes=_ALL, value="count")),
    ("bswap", Scalar("rw")),
)
SHIFTS = frozenset(table(("sh{l,r} sar sh{l,r}d r{o,c}{l,r}", None)))  # a count of 0 leaves the flags

# The flags that a condition reads, and its name in steps.py.
CONDITIONS = table(
    ("e", ("Z", "eq")),
    ("ne", ("Z", "ne")),
    ("b", ("C", "ult")),
    ("ae", ("C", "uge")),
    ("be", ("CZ", "ule")),
    ("a", ("CZ", "ugt")),
    ("l", ("SO", "slt")),
    ("ge", ("SO", "sge")),
    ("le", ("ZSO", "sle")),
    ("g", ("ZSO", "sgt")),
    ("s", ("S", "neg")),
    ("ns", ("S", "pos")),
    ("o no", ("O", "")),
    ("p np", ("P", "")),
)


class Implicit(NamedTuple):
    """An instruction without operands: registers by name, flags by initial, and an operation on the first."""

    reads: str = ""
    writes: str = ""
    value: str = ""


IMPLICIT = table(
    ("nop endbr64 pause lfence sfence mfence", Implicit()),
    ("clc stc", Implicit(writes="C")),
    ("cmc", Implicit("C", "C")),
    ("cbw", Implicit("al", "ax", "sext")),
    ("cwde", Implicit("ax", "eax", "sext")),
    ("cdqe", Implicit("eax", "rax", "sext")),
    ("cwd", Implicit("ax", "dx")),
    ("cdq", Implicit("eax", "edx")),
    ("cqo", Implicit("rax", "rdx")),
    ("cpuid", Implicit("eax ecx", "eax ebx ecx edx")),
    ("xgetbv", Implicit("ecx", "eax edx")),
)


class Vector(Enum):
    """The result depends on every source, and on the old destination too under a merging mask."""

    MOVE = auto()  # a copy, lane for lane
    UNARY = auto()
    BINARY = auto()  # with two operands, as in SSE, the destination is a source
    CANCELS = auto()  # BINARY, but free of its sources when they are one register
    DIVIDES = auto()  # BINARY, and its time depends on its sources
    ACCUMULATES = auto()  # the destination is always a source
    TESTS = auto()  # writes only flags
    MASKED_MOVE = auto()  # a load or a store under the mask in its second operand
    GATHERS = auto()  # or scatters


_INT = "{b,w,d,q}"
_FLOAT = "{ps,pd,ss,sd}"
_PREDICATE = "{eq,lt,le,unord,neq,nlt,nle,ord}"
_MORE_PREDICATES = (
    "{eq_uq,nge,ngt,false,neq_oq,ge,gt,true,eq_os,lt_oq,le_oq,unord_s,neq_us,nlt_uq,nle_uq,ord_s,"
    "eq_us,nge_uq,ngt_uq,false_os,neq_os,ge_oq,gt_oq,true_us}"
)

VECTOR = table(
    ("{,v}mov{a,u,nt}{ps,pd} {,v}mov{dqa,dqu,ntdq,ntdqa} {,v}lddqu", Vector.MOVE),
    ("vmovdqa{32,64} vmovdqu{8,16,32,64}", Vector.MOVE),
    (
        f"{{,v}}mov{{d,q}} kmov{_INT} {{,v}}mov{{d,sh,sl}}dup {{,v}}movmsk{{ps,pd}} {{,v}}pmovmskb",
        Vector.UNARY,
    ),
    (f"{{,v}}pextr{_INT} {{,v}}extractps vextract{{i,f}}{{128,32x4,32x8,64x2,64x4}}", Vector.UNARY),
    (f"vpbroadcast{_INT} vbroadcasts{{s,d}} vpbroadcastm{{b2q,w2d}}", Vector.UNARY),
    ("vbroadcast{i,f}{128,32x2,32x4,32x8,64x2,64x4}", Vector.UNARY),
    ("{,v}pmov{s,z}x{bw,bd,bq,wd,wq,dq} vpmov{,s,us}{wb,db,dw,qb,qw,qd}", Vector.UNARY),
    (f"vpmovm2{_INT} vpmov{_INT}2m vp{{compress,expand}}{_INT} v{{compress,expand}}p{{s,d}}", Vector.UNARY),
    (
        f"{{,v}}pshuf{{d,lw,hw}} {{,v}}pabs{{b,w,d}} vpabsq vpopcnt{_INT} vp{{lzcnt,conflict}}{{d,q}}",
        Vector.UNARY,
    ),
    ("{,v}phminposuw {,v}roundp{s,d} v{rndscale,reduce,getexp,getmant}p{s,d}", Vector.UNARY),
    ("{,v}cvt{dq2ps,dq2pd,ps2pd,pd2ps} {,v}cvt{,t}p{s,d}2dq {,v}cvt{,t}s{s,d}2si", Vector.UNARY),
    ("vcvt{udq,qq,uqq}2p{s,d} vcvt{,t}p{s,d}2{udq,qq,uqq} vcvt{,t}s{s,d}2usi", Vector.UNARY),
    (f"knot{_INT} kshift{{l,r}}{_INT}", Vector.UNARY),
    (f"{{,v}}padd{_INT} {{,v}}padd{{s,us}}{{b,w}} {{,v}}pavg{{b,w}} {{,v}}psadbw vdbpsadbw", Vector.BINARY),
    ("{,v}ph{add,sub}{w,d,sw} {,v}psign{b,w,d} {,v}p{min,max}{s,u}{b,w,d} vp{min,max}{s,u}q", Vector.BINARY),
    ("{,v}pmul{lw,ld,hw,huw,hrsw,dq,udq} vpmullq {,v}pmadd{wd,ubsw}", Vector.BINARY),
    ("{,v}p{and,or} vp{and,or}{d,q} {,v}{and,or}p{s,d}", Vector.BINARY),
    ("{,v}ps{ll,rl}{w,d,q,dq} {,v}psra{w,d} vpsraq vps{ll,rl,ra}v{w,d,q}", Vector.BINARY),
    ("vpro{l,r}{,v}{d,q} vpsh{l,r}d{w,d,q} vpmultishiftqb {,v}gf2p8{affineqb,mulb}", Vector.BINARY),
    ("{,v}punpck{l,h}{bw,wd,dq,qdq} {,v}unpck{l,h}p{s,d} {,v}pack{ss,us}{wb,dw}", Vector.BINARY),
    ("{,v}pshufb {,v}shufp{s,d} {,v}palignr valign{d,q} vshuf{i,f}{32x4,64x2}", Vector.BINARY),
    (f"vperm{_INT} vperm{{,il}}p{{s,d}} vperm2{{i,f}}128", Vector.BINARY),
    (
        f"{{,v}}pblend{{w,vb}} vpblendd {{,v}}blend{{,v}}p{{s,d}} vpblendm{_INT} vblendmp{{s,d}}",
        Vector.BINARY,
    ),
    (f"{{,v}}pinsr{_INT} {{,v}}insertps vinsert{{i,f}}{{128,32x4,32x8,64x2,64x4}}", Vector.BINARY),
    ("{,v}mov{ss,sd,lps,lpd,hps,hpd,lhps,hlps}", Vector.BINARY),
    (f"vpcmp{{,lt,le,neq,nlt,nle}}{{,u}}{_INT} vpcmpequ{_INT} vptest{{,n}}m{_INT}", Vector.BINARY),
    (f"{{,v}}{{add,sub,mul,min,max}}{_FLOAT} {{,v}}{{hadd,hsub,addsub}}p{{s,d}}", Vector.BINARY),
    (f"{{,v}}cmp{_PREDICATE}{_FLOAT} vcmp{_MORE_PREDICATES}{_FLOAT}", Vector.BINARY),
    (f"{{,v}}rounds{{s,d}} v{{rndscale,reduce}}s{{s,d}} v{{scalef,range}}{_FLOAT}", Vector.BINARY),
    ("{,v}cvt{si2ss,si2sd,ss2sd,sd2ss} vcvtusi2s{s,d} {,v}pclmulqdq", Vector.BINARY),
    (f"k{{and,or,add}}{_INT} kunpck{{bw,wd,dq}}", Vector.BINARY),
    (f"{{,v}}psub{_INT} {{,v}}psub{{s,us}}{{b,w}} {{,v}}pcmp{{eq,gt}}{_INT}", Vector.CANCELS),
    (
        f"{{,v}}p{{xor,andn}} vp{{xor,andn}}{{d,q}} {{,v}}{{xor,andn}}p{{s,d}} k{{xor,xnor,andn}}{_INT}",
        Vector.CANCELS,
    ),
    (f"{{,v}}{{div,sqrt}}{_FLOAT}", Vector.DIVIDES),
    ("vpmadd52{l,h}uq vpdp{wssd,busd}{,s} vpternlog{d,q} vpsh{l,r}dv{w,d,q}", Vector.ACCUMULATES),
    (f"vperm{{i,t}}2{_INT} vperm{{i,t}}2p{{s,d}}", Vector.ACCUMULATES),
    (
        f"vf{{,n}}m{{add,sub}}{{132,213,231}}{_FLOAT} vfm{{addsub,subadd}}{{132,213,231}}p{{s,d}}",
        Vector.ACCUMULATES,
    ),
    (f"{{,v}}ptest vtestp{{s,d}} {{,v}}{{,u}}comis{{s,d}} k{{or,}}test{_INT}", Vector.TESTS),
    ("vpmaskmov{d,q} vmaskmovp{s,d}", Vector.MASKED_MOVE),
    ("vp{gather,scatter}{d,q}{d,q} v{gather,scatter}{d,q}p{s,d}", Vector.GATHERS),
)

# The bytes that one bit of an AVX-512 mask governs, by the first pattern that the mnemonic has; or else 1.
ELEMENT_BYTES = [
    (re.compile(r"unpck.bw"), 1),
    (re.compile(r"unpck.wd"), 2),
    (re.compile(r"unpck.dq|^vcvt|32x|(32|ps|ss)$"), 4),
    (re.compile(r"64x|(64|q|(?<!vpcm)pd)$"), 8),
    (re.compile(r"d$"), 4),
    (re.compile(r"(16|w)$"), 2),
]
