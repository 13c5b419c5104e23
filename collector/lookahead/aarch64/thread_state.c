#include "collector/lookahead/aarch64/call_state.h"
#include "collector/lookahead/arch/regsets.h"

#include <elf.h>
#include <stddef.h>
#include <sys/syscall.h>

enum {
    NOTE_STREAMING_SVE = 0x40b, // NT_ARM_SSVE
    NOTE_FLOAT_8_MODES = 0x40e, // NT_ARM_FPMR
    NOTE_CONTROL_STACK = 0x410, // NT_ARM_GCS
    INSTRUCTION_KEYS = 3,       // PR_PAC_APIAKEY and PR_PAC_APIBKEY
    ARGUMENTS = 6,
    HIDDEN_REGISTER = 7,
};

bool thread_state_read_general(struct thread_state *state, pid_t thread)
{
    struct user_regs_struct *registers = &state->general.registers;
    // A 32-bit thread has fewer.
    struct iovec set = {registers, sizeof *registers};
    if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &set) < 0 || set.iov_len != sizeof *registers)
        return false;
    state->general.call = call_state_read(thread, registers);
    return true;
}

// Each of these sets is missing where the CPU lacks its feature.
bool thread_state_read_extended(struct thread_state *state, pid_t thread)
{
    state->rseq_area = regsets_rseq_area(thread);
    uint64_t masks[2] = {0}, keys = INSTRUCTION_KEYS, float_8_modes = 0;
    regsets_read(thread, NT_ARM_PAC_MASK, masks, sizeof masks);
    regsets_read(thread, NT_ARM_PAC_ENABLED_KEYS, &keys, sizeof keys);
    state->signature_bits = masks[1];
    state->signs = keys & INSTRUCTION_KEYS;
    uint64_t control_stack_features = 0;
    regsets_read(thread, NOTE_CONTROL_STACK, &control_stack_features,
                 sizeof control_stack_features);
    state->has_control_stack = control_stack_features;
    struct sve_registers *sve = &state->sve;
    sve->flags = 0;
    regsets_read(thread, NOTE_STREAMING_SVE, sve, offsetof(struct sve_registers, bytes));
    regsets_read(thread, NOTE_FLOAT_8_MODES, &float_8_modes, sizeof float_8_modes);
    state->is_modelled = !(sve->flags & SVE_IS_LIVE) && !float_8_modes;
    sve->flags = sve->vector_bytes = 0;
    regsets_read(thread, NT_ARM_SVE, sve, sizeof *sve);
    return regsets_read(thread, NT_ARM_TLS, &state->thread_pointer, sizeof state->thread_pointer) &&
           regsets_read(thread, NT_PRFPREG, &state->neon, sizeof state->neon);
}

bool thread_state_complete(struct thread_state *state, const struct thread_state *foreseen)
{
    if (state->general.call.hides_x7 && foreseen)
        state->general.registers.regs[HIDDEN_REGISTER] =
            foreseen->general.registers.regs[HIDDEN_REGISTER];
    return foreseen || !state->general.call.hides_x7;
}

bool thread_state_system_call(const struct thread_state *state, struct system_call *call)
{
    const struct call_state *known = &state->general.call;
    const unsigned long long *x = state->general.registers.regs;
    *call = (struct system_call){.number = known->exists ? known->number : -1,
                                 .arguments = {known->first_argument, x[1], x[2], x[3], x[4], x[5]},
                                 .result = known->result,
                                 .is_doubtful = known->is_doubtful};
    return known->exists;
}

bool thread_state_call_is_native(const struct thread_state *state)
{
    (void)state;
    return true;
}

// Only the registers of the call are written, as `x7` may have been hidden when the rest were read.
static bool set_call(pid_t thread, const uint64_t *arguments, size_t count, run_addr ip)
{
    struct user_regs_struct registers;
    if (!regsets_read(thread, NT_PRSTATUS, &registers, sizeof registers))
        return false;
    for (size_t i = 0; i < count; i++)
        registers.regs[i] = arguments[i];
    registers.pc = ip.v ?: registers.pc;
    return regsets_write(thread, NT_PRSTATUS, &registers, sizeof registers);
}

void thread_set_call_result(pid_t thread, long result)
{
    set_call(thread, &(uint64_t){(uint64_t)result}, 1, (run_addr){0});
}

// The number is in its register still, as a call is only ever repeated as itself.
bool thread_repeat_call(pid_t thread, const struct thread_state *state,
                        const struct system_call *call)
{
    // Otherwise the kernel could take the first argument for a result that asks for a restart.
    call_state_set_number(thread, -1);
    return set_call(thread, call->arguments, ARGUMENTS, state->general.call.instruction);
}

void thread_end_call(pid_t thread, const struct thread_state *state, long result)
{
    struct system_call call;
    thread_state_system_call(state, &call);
    call.result = result;
    run_addr ip = state->general.call.instruction;
    // Past the edge of the call, the kernel no longer acts on a result, so the restart is ours.
    if (system_call_is_over(&call) || call_state_is_at_edge(thread)) {
        call.arguments[0] = (uint64_t)result;
        ip.v += INSTRUCTION_BYTES;
    }
    set_call(thread, call.arguments, ARGUMENTS, ip);
}

bool thread_restart_call(pid_t thread, const struct thread_state *state, uint32_t mark)
{
    (void)mark;
    if (!call_state_is_at_edge(thread))
        return false;
    thread_end_call(thread, state, RESTART_UNLESS_HANDLED);
    return true;
}

// The upper half of the number's register would outlast the call.
bool thread_marks_calls(void)
{
    return false;
}

void thread_insist_on_call(pid_t thread, long number)
{
    struct user_regs_struct registers;
    if (!regsets_read(thread, NT_PRSTATUS, &registers, sizeof registers) ||
        registers.regs[CALL_NUMBER_REGISTER] != SYS_restart_syscall)
        return;
    registers.regs[CALL_NUMBER_REGISTER] = (uint64_t)number;
    regsets_write(thread, NT_PRSTATUS, &registers, sizeof registers);
    call_state_set_number(thread, (int32_t)number);
}
