// A child process with a private pipe as its standard input, which goes both ways. It has no
// console, and its job ends it and its own children with the host.
#pragma once

#include "windows_system.h"

namespace spirkit::os {

class Child {
  public:
    // No word has a quote or ends with a backslash.
    void start(const std::vector<Bytes>& words, const std::vector<Bytes>& variables) {
        constexpr DWORD BUFFER = 1 << 16;
        Bytes name = unique_name() + std::to_string(GetTickCount64()) + std::to_string(starts_++);
        Bytes pipe = R"(\\.\pipe\)" + name;
        channel_ = owned(
            CreateNamedPipeW(wide(pipe).c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE,
                             PIPE_REJECT_REMOTE_CLIENTS, 1, BUFFER, BUFFER, 0, nullptr));
        if (!channel_) return;
        Handle childs = open_file(pipe, GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING);
        // Whoever reads the host's standard error to its end must not wait for the child.
        Bytes log =
            filled_by([](wchar_t* text, DWORD room) { return GetTempPathW(room, text); }) + name;
        Handle output = open_file(log, FILE_APPEND_DATA, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE);
        output_ = open_file(log, GENERIC_READ, OPEN_EXISTING);
        if (!childs || !output || !spawn(words, variables, {childs.get(), output.get()})) hang_up();
    }

    bool is_connected() const { return channel_ != nullptr; }
    bool send(const Bytes& data) const { return write_all(channel_.get(), data); }
    std::optional<Bytes> receive(size_t size) const { return read_exactly(channel_.get(), size); }

    void forward_output() {
        Bytes text(PAGE, '\0');
        for (DWORD count = 0; ReadFile(output_.get(), text.data(), PAGE, &count, nullptr) && count;)
            write_error({text.data(), count});
    }

    void hang_up() {
        channel_.reset();
        job_.reset();
    }

    void disown() {}

  private:
    // Of the host's handles, the child inherits only its input and its output.
    bool spawn(const std::vector<Bytes>& words, const std::vector<Bytes>& variables,
               std::array<HANDLE, 2> streams) {
        std::wstring command, block;
        for (const auto& each : words) command += L'"' + wide(each) + L"\" ";
        for (const auto& each : variables) block += wide(each) + L'\0';
        for (HANDLE each : streams) SetHandleInformation(each, HANDLE_FLAG_INHERIT, TRUE);

        SIZE_T size = 0;
        InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
        std::vector<char> attributes(size);
        STARTUPINFOEXW startup{{sizeof startup}};
        startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
        startup.StartupInfo.hStdInput = streams[0];
        startup.StartupInfo.hStdOutput = startup.StartupInfo.hStdError = streams[1];
        startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
        InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
        UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  streams.data(), sizeof streams, nullptr, nullptr);
        constexpr DWORD FLAGS = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT |
                                CREATE_NO_WINDOW | CREATE_SUSPENDED;
        PROCESS_INFORMATION made{};
        bool has_started = CreateProcessW(nullptr, command.data(), nullptr, nullptr, TRUE, FLAGS,
                                          block.data(), nullptr, &startup.StartupInfo, &made);
        DeleteProcThreadAttributeList(startup.lpAttributeList);
        if (!has_started) return false;

        Handle process(made.hProcess), thread(made.hThread);
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        job_.reset(CreateJobObjectW(nullptr, nullptr));
        SetInformationJobObject(job_.get(), JobObjectExtendedLimitInformation, &limits,
                                sizeof limits);
        AssignProcessToJobObject(job_.get(), process.get());
        ResumeThread(thread.get());
        return true;
    }

    Handle channel_, output_, job_;
    size_t starts_ = 0;
};

}  // namespace spirkit::os
