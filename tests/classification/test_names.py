"""Kinds from names, types and tables."""

import pytest

from ingest.classification.names import classify_table


def kind(name, table="db.t", type="string"):
    found = classify_table(table, {name: type}).get(name)
    return found and found.kind


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("email", "email EMAIL_2 e-mail workEmail billingemail E_Mail_Adresse courriel"),
        (
            "email",
            "correoElectrónico correo_electronico emailadres эл_почта 客户邮箱 メールアドレス",
        ),
        ("email", "emails contact.email email.value customerEMail email_cliente from_email"),
        ("phone", "phone home_phone PHONENUMBER tel2 Telefonnummer téléphone telefono_movil"),
        ("phone", "celular telefoonnummer номер_телефона 手机号码 電話番号 phone.number num_tel"),
        ("name", "first_name LASTNAME customerName Vorname prénom apellidos nom_client full_name"),
        ("name", "nombre_completo cognome achternaam kundenname Фамилия 姓名 氏名 customer.name"),
        ("name", "name.first имя_клиента klantnaam 顧客名"),
        (
            "address",
            "address address_line_1 Straße strasse dirección endereço indirizzo адрес 住所",
        ),
        ("postal_code", "zip ZIPCODE PLZ code_postal cep postcode 郵便番号 user.address.zip"),
        ("city", "billing_city address.city customer_city"),
        ("birth_date", "dob DateOfBirth dateofbirth Geburtsdatum date_de_naissance 生年月日"),
        ("birth_date", "fecha_de_nacimiento dataDeNascimento data_di_nascita дата_рождения"),
        ("national_id", "ssn customerSSN customerssn cpf dni codice_fiscale bsn СНИЛС 身份证号"),
        ("driver_license", "drivers_license_number Führerschein fuehrerscheinnummer"),
        ("card", "card_number creditCard cc_num Kreditkartennummer numero_de_tarjeta card_last4"),
        ("iban", "iban IBAN_Kunde payout_iban"),
        ("bank_account", "bank_account_no Kontonr rekeningnr"),
        ("ip_address", "ip source_ip client_ip last_login_ip ipAddress ipv6"),
        ("salary", "salary basesalary Gehalt salaire 工资"),
        ("password", "password password_hash userpassword Passwort mot_de_passe contraseña 密码"),
        ("token", "access_token refreshToken reset_password_token id_token"),
        ("email", "email.address e_post 이메일주소"),
        ("phone", "ph_no mob_no Mobilfunknummer 고객전화번호"),
        ("name", "first_nm frst_nm first.name primer_nombre nm_mae nazwisko Förnamn SOYADI 성명"),
        ("address", "adresse_postale adresse_ligne1"),
        ("postal_code", "zip_cd post_cd kod_pocztowy"),
        ("birth_date", "DOB_DT D.O.B. birth_datetime birth.date Geb.-Datum fec_nac DOĞUM_TARİHİ"),
        ("gender", "gender_cd sex_cd Płeć"),
        ("national_id", "soc_sec_no cod_fisc cod_fiscale 证件号码"),
        ("ip_address", "ip.address x_forwarded_for"),
        ("salary", "Jahresgehalt Bruttogehalt Stundenlohn"),
        ("password", "password_bcrypt hasło lösenord şifre 비밀번호"),
        ("key", "api_key client_secret aws_secret_access_key"),
    ],
)
def test_names_of_each_kind(expected, names):
    assert {name: kind(name) for name in names.split()} == dict.fromkeys(names.split(), expected)


@pytest.mark.parametrize(
    "names",
    [
        "id amount created_at product_name company_name file_name table_name hostname",
        "email_count has_email email_verified email_sent_at email_subject email_template_id",
        "phone_type phone_model address_id id_adresse tipo_telefono 邮箱状态 is_mobile",
        "password_changed_at token_count tokens next_page_token token_type primary_key",
        "essex secretary shipping average page package hotel zip_file server_ip ip_rating",
        "store_address wallet_address warehouse.address.city product.name cache_age last_login",
        "do_not_email send_email must_change_password birthday_discount gift_card_no email.id",
        "cost_per_token eos_token Fettgehalt Sachkontonummer bind_address product.family.name",
        "ship_via phone_number_verified voicemail",
        "customer_id user_agent customer_product_name nombre_producto 商品名",
    ],
)
def test_harmless_names(names):
    assert [name for name in names.split() if kind(name, "shop.customers")] == []
    assert [name for name in names.split() if kind(name)] == []


@pytest.mark.parametrize(
    ("column", "people", "others"),
    [
        (
            "name",
            "customers dim_customer stg_users_v2 Kunden lake/users.csv",
            "products user_roles",
        ),
        ("name", "employee_history order_customers", "customer_orders addresses t"),
        ("nombre", "clientes", "productos"),
        ("nome", "clienti utenti", "prodotti"),
        ("имя", "клиенты пользователи", "товары"),
        ("年龄", "用户信息表", "商品表"),
        ("genre", "clients", "films"),
        ("net_income", "customers", "companies t"),
        ("age", "patients", "tickets pets"),
        ("city", "customers addresses", "airports weather"),
        ("address", "customers orders loan_applications", "stores warehouses"),
        ("ip_address", "events devices", "servers"),
    ],
)
def test_the_table_decides(column, people, others):
    assert [table for table in people.split() if not kind(column, f"db.{table}")] == []
    assert [table for table in others.split() if kind(column, f"db.{table}")] == []


def test_a_table_with_birth_dates_is_about_people():
    found = classify_table("db.t042", {"name": "string", "dob": "date"})
    assert found["name"].reason == "its name has `name`, in a table of people"
    assert "name" not in classify_table("db.t042", {"name": "string", "owner_email": "string"})


@pytest.mark.parametrize(
    ("name", "type", "expected"),
    [
        ("email", "boolean", None),
        ("email", "number", None),
        ("email", "array", "email"),
        ("email", "null", "email"),
        ("phone", "number", "phone"),
        ("num_phones", "number", None),
        ("password", "time", None),
        ("birthday", "date", "birth_date"),
    ],
)
def test_the_type_decides(name, type, expected):
    assert kind(name, type=type) == expected
