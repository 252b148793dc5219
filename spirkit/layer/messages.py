"""The questions that the native library asks, and the answers that it follows.

`tools/generate_messages.py` writes `native/messages.h` from this file, and `wire.py` has the encoding.
Devices and arguments go by their positions.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple, NewType

Status = NewType("Status", int)
"""One of OpenCL's status codes. Every other number is unsigned."""


# The envelope


class Request(NamedTuple):
    schema: bytes
    folder: bytes
    """The host's working folder, from which relative paths start."""
    setup: bytes
    """The `SetupQuestion` for the devices that the question is about."""
    binary: bytes
    """`Translation.binary`, if the question is about a program."""
    kind: int
    """The question's position in `ANSWERS`."""
    question: bytes
    attached: int = 0
    """So many blocks of bytes follow the request, each after its length."""


class Stamp(NamedTuple):
    """A file or folder as `stat` sees it. One that is missing has only zeros."""

    path: bytes
    inode: int
    size: int
    modified: int


class Contents(NamedTuple):
    path: bytes
    digest: bytes
    """Empty for a file that is missing."""


class Listing(NamedTuple):
    folder: bytes
    ending: bytes
    names: bytes
    """Those in the folder that end so, in order, each followed by a slash."""


class Reply(NamedTuple):
    failure: str = ""
    """Why there is no answer."""
    is_lasting: bool = False
    """Whether later processes may use the answer, for as long as these files stay the same."""
    stamps: tuple[Stamp, ...] = ()
    contents: tuple[Contents, ...] = ()
    listings: tuple[Listing, ...] = ()
    answer: bytes = b""


# Shared parts


class Answer(NamedTuple):
    """What one of OpenCL's queries gives for one name."""

    name: int
    data: bytes


class Code(NamedTuple):
    """What a driver is to build."""

    content: bytes = b""
    is_il: bool = False
    kernel: str = ""
    options: str = ""


# The devices of a context


class DeviceFacts(NamedTuple):
    answers: tuple[bytes, ...]
    """One for each of `describing.QUERIES`, and empty where the driver has none."""


class SetupQuestion(NamedTuple):
    devices: tuple[DeviceFacts, ...]
    stack_limit: int
    """In bytes, or zero for none."""
    environment: tuple[bytes, ...]
    """The variables that the answers depend on. The compiler process has them too."""


class Encoding(IntEnum):
    UNORM = 0
    SNORM = 1
    SRGB = 2
    FLOAT = 3
    SIGNED = 4
    UNSIGNED = 5


class Channel(NamedTuple):
    """The bits of a texel that hold one component of a colour."""

    component: int
    low: int
    bits: int
    encoding: Encoding


class Format(NamedTuple):
    order: int
    type: int
    texel: int
    channels: tuple[Channel, ...]
    is_offered: bool
    is_depth: bool
    family: str
    """An image of an image may have any format of its parent's family."""
    small_bytes: int
    """An image whose buffers are all smaller than this is indexed with 32 bits."""


class Extent(IntEnum):
    WIDTH = 0
    HEIGHT = 1
    DEPTH = 2
    LAYERS = 3


class Axis(NamedTuple):
    extent: Extent
    limit: int


class ImageKind(NamedTuple):
    code: int
    """The `cl_mem_object_type`."""
    axes: tuple[Axis, ...]
    takes_depth: bool
    lies_in_rows: bool
    """If not, it lies in the strategy's layout, and a `Mover` copies its texels."""


class Span(NamedTuple):
    start: int
    stop: int


class ScaleRule(NamedTuple):
    scale: int
    width: Span
    height: Span
    pixels: Span
    missing: Span


class DeviceSetup(NamedTuple):
    answers: tuple[Answer, ...]
    """These replace the driver's answers to `clGetDeviceInfo`."""
    has_core_il: bool
    largest_group: int
    longest_group: tuple[int, ...]
    local_bytes: int
    scale_rules: tuple[ScaleRule, ...]
    rows: int
    """The rows of a block, for `ScaleRule.missing`."""
    widest_whole_group: int


class TrialRules(NamedTuple):
    """`plan/tuning.py` explains these. Times are in nanoseconds."""

    key: bytes = b""
    """It changes with all that the standings depend on, but for the devices and the program."""
    first_wait_with_the_driver: int = 0
    first_wait: int = 0
    least_launches: int = 0
    after_a_failure: int = 0
    largest_sample: int = 0
    patience: int = 0
    patience_if_asked: int = 0
    look: int = 0
    least_work: int = 0
    first_timed: int = 0
    most_untimed: int = 0
    worth_keeping: int = 0


class Setup(NamedTuple):
    """What the layer does on these devices. By default, it does nothing."""

    generation: bytes = b""
    """It changes with the code of spirkit and its plugins, and is part of every later key."""
    strategy: str = ""
    devices: tuple[DeviceSetup, ...] = ()
    changes_anything: bool = False
    keeps_binaries: bool = False
    stores_images: bool = False
    """Whether images are the layer's, and lie in buffers."""
    has_driver_images: bool = False
    sign_of_lacking_images: bytes = b""
    """If the driver has no images, what its binary holds only if it needs some."""
    takes_pitches: bool = False
    """Whether kernels can work on rows with gaps between them."""
    shared_alignment: int = 0
    """A buffer and an image over host memory with this alignment share it. Zero if none do."""
    zeroed_bytes: int = 0
    """New memory of up to this size is filled with zeros."""
    huge_page_bytes: int = 0
    """An image of this size or more asks for huge pages."""
    largest_image_bytes: int = 0
    most_levels: int = 0
    formats: tuple[Format, ...] = ()
    kinds: tuple[ImageKind, ...] = ()
    most_ids: int = 0
    small_buffer: int = 0
    """A launch is small within these ids and bytes. Only within the ids is its work-group a fact."""
    trials: TrialRules = TrialRules()
    suggested_width: int = 1
    probe: Code = Code()
    """A kernel with one local argument, on which the driver judges what a host sets."""
    store_address: Code = Code()


# Images in a strategy's layout


class RoomQuestion(NamedTuple):
    format: int
    """Its position in `Setup.formats`."""
    sizes: tuple[int, ...]


class Room(NamedTuple):
    refusal: str = ""
    buffers: tuple[int, ...] = ()
    """The bytes that one level takes in each."""


class MoverQuestion(NamedTuple):
    device: int
    kind: int
    format: int
    to_layout: bool


class Mover(NamedTuple):
    """A kernel that copies between rows and the layout. `engine/movers.py` has its arguments."""

    refusal: str = ""
    code: Code = Code()
    group: int = 1


# Programs


class ModuleQuestion(NamedTuple):
    il: bytes


class ConstantSize(NamedTuple):
    id: int
    size: int


class ModuleFacts(NamedTuple):
    refusal: str = ""
    is_for_the_driver: bool = False
    """Whether the driver can be shown the module."""
    constants: tuple[ConstantSize, ...] = ()


class OpenQuestion(NamedTuple):
    saved: bytes
    """A program binary that a host has kept."""


class Opened(NamedTuple):
    refusal: str = ""
    binary: bytes = b""
    """spirkit's part of it, if it has one."""
    binary_type: int = 0


class EmbedQuestion(NamedTuple):
    drivers: bytes
    """The driver's own binary of the program."""


class Embedded(NamedTuple):
    saved: bytes


class Header(NamedTuple):
    name: bytes
    text: bytes


class Constant(NamedTuple):
    id: int
    value: bytes


class LinkInput(NamedTuple):
    binary: bytes
    """Empty where only the driver has compiled it."""
    is_the_drivers: bool
    """Whether the driver has it too."""
    is_from_source: bool
    prefers_the_driver: bool


class Step(IntEnum):
    BUILD = 0
    COMPILE = 1
    LINK = 2


WRONG_CODE = {Step.BUILD: Status(-11), Step.COMPILE: Status(-15), Step.LINK: Status(-17)}
"""How each step fails."""


class TranslationQuestion(NamedTuple):
    """A program comes from one of `source`, `il`, `stored` and `inputs`."""

    step: Step
    options: bytes
    may_go_below: bool
    """False if the driver has refused the program, or cannot be shown it."""
    was_refused: bool
    source: bytes
    headers: tuple[Header, ...]
    il: bytes
    constants: tuple[Constant, ...]
    stored: bytes
    inputs: tuple[LinkInput, ...]
    path: bytes
    """The PATH as the host has it now, on which a driver looks for its linker."""


class Takes(IntEnum):
    VALUE = 0
    BUFFER = 1
    LOCAL = 2
    IMAGE = 3
    SAMPLER = 4


class Parameter(NamedTuple):
    takes: Takes
    size: int
    answers: tuple[Answer, ...] = ()
    """Those to `clGetKernelArgInfo`."""
    image_kind: int = 0
    is_depth: bool = False
    forbidden_flags: int = 0
    is_written: bool = False
    can_be_apart: bool = False
    rivals: tuple[int, ...] = ()
    """It is apart if it shares no memory with these arguments."""


class Signature(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    required_group: tuple[int, ...]
    attributes: str
    uses_groups: bool
    """If not, no variant depends on the local size."""
    why_untried: str = ""
    """Empty for a kernel that may get trials."""


class Translation(NamedTuple):
    goes_below: bool = False
    """Whether the driver has to take the step too. It then has every kernel not listed here."""
    why_below: str = ""
    """What follows the driver's log, should it fail too."""
    added_options: str = ""
    """What the driver needs after the host's options."""
    status: Status = Status(0)
    log: str = ""
    binary: bytes = b""
    binary_type: int = 0
    kernels: tuple[Signature, ...] = ()
    """The kernels that are lowered."""
    challengers: tuple[Signature, ...] = ()
    """The driver's kernels that are lowered once a trial has shown that this gains."""
    why_left: str = ""
    """What the report says of the driver's other kernels, if there is more to say than that."""
    included: tuple[Contents, ...] = ()
    """The driver can take the step later only while these files stay the same."""
    is_from_source: bool = False
    prefers_the_driver: bool = False
    """Whether the source means something else to spirkit's compiler."""
    is_safe_below: bool = False
    """Whether the driver can be asked for its own binary."""
    may_fall_back: bool = False
    """Whether a launch that cannot be lowered may run the driver's own kernel."""


# Kernels


class KernelQuestion(NamedTuple):
    kernel: str
    device: int


class KernelFacts(NamedTuple):
    refusal: str = ""
    local_bytes: int = 0
    private_bytes: int = 0
    largest_group: int = 0
    preferred_multiple: int = 0
    """Zero if the driver has to say, of the general variant. It may then lower the limit too."""


class ImageFacts(NamedTuple):
    order: int
    type: int
    is_mipmap: bool
    is_padded: bool
    is_small: bool


class SamplerFacts(NamedTuple):
    """OpenCL's constants. The limits are the bits of floats."""

    normalized: int
    addressing: int
    filter: int
    mip_filter: int
    lod_min: int
    lod_max: int


class VariantQuestion(NamedTuple):
    """The facts of one launch. Images and samplers come in the order of the parameters."""

    kernel: str
    device: int
    is_general: bool
    """If so, it asks for the variant that takes any arguments, and has no other facts."""
    images: tuple[ImageFacts, ...]
    samplers: tuple[SamplerFacts, ...]
    apart: tuple[int, ...]
    is_small: bool
    group: tuple[int, ...]
    scale: int
    widening: tuple[int, ...]
    """The fields of a `Widening`, or none for the first choice."""


class Holds(IntEnum):
    GIVEN = 0
    FIXED = 1
    TEXELS = 2
    FIELDS = 3
    BUFFER_SIZE = 4
    VARIABLE = 5
    GLOBAL_SIZE = 6
    GLOBAL_OFFSET = 7
    REPORT = 8
    BOUND = 9
    SHADOW = 10
    SHADOW_SIZE = 11


class Field(IntEnum):
    """The first four are the extents."""

    WIDTH = 0
    HEIGHT = 1
    DEPTH = 2
    LAYERS = 3
    FORMAT = 4
    LEVELS = 5
    ROW_LENGTH = 6
    SLICE_ROWS = 7


class DeviceArgument(NamedTuple):
    holds: Holds
    source: int = 0
    """The position of the host's argument, or of the variable."""
    size: int = 0
    """The bytes that a given value is padded to, or that a `size_t` has."""
    buffer: int = 0
    fixed: bytes = b""
    fields: tuple[Field, ...] = ()
    if_unknown: str = ""
    """What is said where a bound is not known."""


class Address(NamedTuple):
    """At this place, a variable starts out pointing so far into the one with that origin."""

    place: int
    origin: int
    offset: int


class Variable(NamedTuple):
    origin: int
    size: int
    initial: bytes
    addresses: tuple[Address, ...]


class GroupShape(NamedTuple):
    local_size: tuple[int, ...]
    least_width: int
    least_height: int
    least_blocks: int


class Piece(NamedTuple):
    """`engine/findings.py` explains this and the next."""

    text: str
    has_slot: bool
    slot: int
    is_name: bool
    first_name: int


class Wording(NamedTuple):
    pieces: tuple[Piece, ...]
    is_mistake: bool


class Checks(NamedTuple):
    places: tuple[Wording, ...] = ()
    names: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    slots: int = 0
    """The numbers of 64 bits that a report has for each place."""
    spare_local_bytes: int = 0


class Variant(NamedTuple):
    """`plan/plan.py` explains these."""

    refusal: str = ""
    code: Code = Code()
    arguments: tuple[DeviceArgument, ...] = ()
    variables: tuple[Variable, ...] = ()
    width: str = ""
    """What the report says of its widening."""
    uses_groups: bool = True
    takes_uneven_groups: bool = False
    is_whole_group: bool = False
    block: tuple[int, ...] = ()
    shapes: tuple[GroupShape, ...] = ()
    """A narrow kernel has none."""
    has_stack_limit: bool = False
    stack_limit: int = 0
    widest_on_a_small_stack: int = 1
    local_bytes: int = 0
    sub_group: int = 0
    """The size of its sub-groups, or zero if they are the driver's."""
    required_sub_group: int = 0
    checks: Checks = Checks()


# Trials


class Standing(NamedTuple):
    """What the trials of a class of launch have shown. By default, it has had none."""

    prefers_the_driver: bool = False
    widening: tuple[int, ...] = ()
    """With neither of the two, the launch gets the first choice, which may be the driver's too."""
    is_settled: bool = False
    is_exact: bool = False
    gain: int = 0
    """In per cent of the driver's speed, or zero if that is not known."""
    summary: str = ""
    record: bytes = b""
    """The same for the next trial, which alone reads it."""


class Progress(NamedTuple):
    """What a class of launch still lacks for its next trial."""

    nanoseconds: int
    launches: int


class SampledArgument(NamedTuple):
    value: bytes
    size: int
    attachment: int
    """The position of its buffer's or its image's contents, counted from one."""
    extents: tuple[int, ...]


class TrialQuestion(NamedTuple):
    facts: VariantQuestion
    record: bytes
    tries_all: bool
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    offset: tuple[int, ...]
    arguments: tuple[SampledArgument, ...]
    is_the_drivers: bool
    """Whether the driver's own build is the first choice."""
    drivers_source: bytes
    drivers_binary: bytes
    """With neither of the two, the driver's own build may not run."""
    drivers_options: bytes
    driver_library: bytes


class Tried(NamedTuple):
    standing: Standing
    wait: int
    """The nanoseconds that kernels have to run before the next trial."""
    code: Code = Code()
    binary: bytes = b""
    """The winner's code, and the driver's build of it."""


ANSWERS: dict[type, type] = {
    SetupQuestion: Setup,
    RoomQuestion: Room,
    MoverQuestion: Mover,
    ModuleQuestion: ModuleFacts,
    OpenQuestion: Opened,
    EmbedQuestion: Embedded,
    TranslationQuestion: Translation,
    KernelQuestion: KernelFacts,
    VariantQuestion: Variant,
    TrialQuestion: Tried,
}
