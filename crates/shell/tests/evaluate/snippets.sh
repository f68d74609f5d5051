# Snippets, parted by empty lines. Each sets all that it reads, and starts `python t.py` at least once.

A="--x 1  --y 2"; python t.py $A "$A" '$A' \$A

A=(--x 1 "--y 2"); A+=(--z "3 4"); python t.py ${A[@]} "${A[@]}" "${A[*]}" ${#A[@]} ${A[1]} "${A[-1]}"

A=(
  --x 1 # a comment
  # --y 2
  --z "a b"
)
python t.py "${A[@]}" "${A[@]:1:2}" ${!A[@]}

declare -A M=([small]=12 [large]=48); k=large; M[huge]=96; python t.py ${M[$k]} ${M[huge]} ${#M[@]}

O="--a 1"; O="${O} \
  --b 2"; O+=" --c 3"; python t.py $O

E=; unset U; python t.py ${E:-d} ${E-d} ${U:-e} ${U:=f} $U ${U:+g} "${E:+h}" "" $E

P=/a/b/c.tar.gz; python t.py ${P##*/} ${P#*/} ${P%.*} ${P%%.*} ${#P} ${P:3:3} ${P: -2} ${P/b/x} ${P//./_} ${P^^}

N=TP; TP=4; S=ABC; python t.py ${!N} ${S,,} ${S,} ${S/#A/x} ${S/%C/y}

a=7; b=2; python t.py $((a/b)) $((a%b)) $((-a/b)) $((a**b)) $((a<<b)) $((a>b?a:b)) $(( $a * ${b} )) $((0x10+010)) $((10#08)) $[a+b]

i=1; ((i++)); ((i*=3)); let i=i+1 "j = i * 2"; declare -i k=i+j; k+=1; python t.py $i $j $k $((i>1&&j>1)) $((!i))

python t.py $(expr 8 \* 4) `expr 9 / 2` $(echo "8*4" | bc) $(echo 7/2 | bc) $(seq 1 3) $(seq -s, 0 3)

python t.py $(printf '%d-%s' 7 x) $(basename /a/b.sh .sh) $(dirname /a/b.sh) "$(echo -n a b)"

G=0,1,2,3; python t.py $(echo $G | tr ',' '\n' | wc -l) $(echo $G | cut -d, -f2) $(echo $G | awk -F, '{print NF}') $(echo $G | sed 's/,/ /g')

G=0,1,2; IFS=, read -ra D <<< "$G"; read a b <<< "1 2 3"; python t.py ${#D[@]} ${D[2]} $a "$b"

S=7B; if [ $S = 13B ]; then L=40; elif [[ $S == 7* && -n $S ]]; then L=32; else L=1; fi; python t.py $L

n=8; [ $n -gt 4 -a $n -le 8 ] && A=yes || A=no; [ ! -z "$n" ] && B=1; (( n % 3 )) && C=1; test $n != 8 || D=1; python t.py $A $B $C $D

S=llama-70b; [[ $S =~ ([0-9]+)b$ ]] && python t.py ${BASH_REMATCH[1]}

S=b; case $S in a) X=1;; b|c) X=2;& d) Y=3;; *) X=4;; esac; python t.py $X $Y

for p in 1 2 4; do [ $p = 2 ] && continue; python t.py $p; done; for ((i=0;i<9;i++)); do ((i>1)) && break; python t.py $i; done

i=1; while [ $i -lt 20 ]; do i=$((i*2)); done; until ((i<5)); do i=$((i/3)); done; python t.py $i {1..3} x{a,b} {08..10}

f() { local x=$1; shift; python t.py $x $# "$@"; return 1; }; x=0; f a "b c" d; python t.py $x $?

function size { echo $(( $1 * 2 )); }; python t.py $(size 4)

set -- --tp 2 --pp=4 rest; while [[ $# -gt 0 ]]; do case $1 in --tp) T=$2; shift 2;; --pp=*) P=${1#*=}; shift;; *) shift;; esac; done; python t.py $T $P

set -- -t 2 -v; while getopts "t:v" o; do case $o in t) T=$OPTARG;; v) V=1;; esac; done; python t.py $T $V

C="python t.py --x 'a b' --y \$Y"; Y=2; eval $C

export Y=2; Z=3; C="python t.py $Z \$Y"; bash -c "$C"

X=1; (X=2); echo 3 | read X; { W=4; }; python t.py $X $W

X=1; X=2 true; python t.py $X

N=4
cat > c.sh <<EOF
A=$N
B=\$((A*2))
EOF
source ./c.sh; python t.py $A $B

N=4
read -r -d '' A <<'EOF'
--x $N
--y 2
EOF
python t.py $A

A=$(cat <<-EOF
	--x 1
	--y $((1+1))
	EOF
)
python t.py $A

echo '{"b": BATCH, "m": MICRO}' > t.json; sed "s/BATCH/8/" t.json | sed 's/<X>/1/;s/MICRO/2/' > c.json; python t.py $(cat c.json)

L="Et*3|(tt|)*2,L"; python t.py $L "$L" [0]*3+[1]*58 $'a\tb'

python t.py a\
b "c\
d" \
  e # f

A="--layout \"Et|tL\" --x '1 2'"; python t.py $A

true && python t.py 1; false || python t.py 3; ! false && python t.py 4

USE=true; if $USE; then python t.py on; fi; OFF=false; $OFF || python t.py off

printf -v X '%s_%d' a 3; mapfile -t A <<< $'1\n2'; python t.py $X ${A[1]}

: ${TP:=2}; unset PP; : "${PP:=4}"; readonly Q=1; python t.py $PP $Q

IFS=:; P=a:b; python t.py $P; unset IFS; python t.py $P

A=(a b c); unset 'A[1]'; B=("${A[@]/#/--}"); python t.py "${B[@]}"

set -euo pipefail; X=2; python t.py $X 2>&1 | tee log.txt

python t.py $(echo "a b" | awk '{print $2}') $(echo -e "a\nb" | head -n 1) $(echo abc | tr a-z A-Z)

for ((i=0;;i++)); do ((i>1)) && break; python t.py $i; done
